#include "uapi/ucma_removal.h"

#include <poll.h>

#include "base/clock.h"
#include "base/fd.h"
#include "control/protocol.h"

#define HANDOVER_TIMEOUT (5 * SECOND)

/*
 * Skips the events whose identifier the program does not have: it is destroyed, or it is a request
 * or a multicast group, which librdmacm could not set up any more.
 */
static struct ucma_id *peek_unread_event(struct ucma_removal *removal, const struct ucma_ids *ids,
					 struct rdma_ucm_event_resp *event)
{
	while (raw_syscall(SYS_pread64, removal->events, event, sizeof(*event),
			   removal->next_event) == sizeof(*event)) {
		struct ucma_id *id = ucma_ids_find(ids, event->id);

		if (id)
			return id;
		removal->next_event += sizeof(*event);
	}
	return NULL;
}

/* As on Linux, a request that has not been accepted gets no events. */
static struct ucma_id *peek_removed_id(struct ucma_ids *ids)
{
	list_for_each(id, &ids->on_device, struct ucma_id, node) {
		if (id->record.uid)
			return id;
		list_remove(&id->node);
	}
	return NULL;
}

static void clear_readable_if_done(struct ucma_removal *removal, struct ucma_ids *ids, int fd)
{
	struct rdma_ucm_event_resp event;
	int token;

	if (!removal->owes_error && !peek_removed_id(ids) &&
	    !peek_unread_event(removal, ids, &event))
		control_receive(fd, &token, sizeof(token), NULL, MSG_DONTWAIT);
}

/* The daemon marks the devices as removed a moment before it hands over, or hangs up. */
static bool await_message(int fd)
{
	struct timespec timeout = timespec_from(HANDOVER_TIMEOUT);
	long ready;

	do
		ready = raw_syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN, 0 }, 1, &timeout, NULL,
				    0);
	while (ready == -EINTR);
	return ready > 0;
}

void ucma_removal_begin(struct ucma_removal *removal, struct ucma_ids *ids, int fd)
{
	struct control_fds handover;
	int token, error = 0;

	*removal = (struct ucma_removal){
		.begun = true, .owes_error = !peek_removed_id(ids), .peer = -1, .events = -1
	};
	/* The byte that shows an event may come first, unless the daemon takes it back in time. */
	while ((!error || error == -EAGAIN) && await_message(fd)) {
		error = control_receive(fd, &token, sizeof(token), &handover, MSG_DONTWAIT);
		if (!error && handover.count == CM_HANDOVER_FDS) {
			removal->peer = handover.fds[CM_HANDOVER_SOCKET];
			removal->events = handover.fds[CM_HANDOVER_EVENTS];
			control_send(removal->peer, &token, sizeof(token), NULL);
			return;
		}
		control_fds_release(&handover);
	}
}

void ucma_removal_end(struct ucma_removal *removal)
{
	if (!removal->begun)
		return;
	fd_release(&removal->peer);
	fd_release(&removal->events);
}

static int take_event(struct ucma_removal *removal, struct ucma_ids *ids,
		      struct rdma_ucm_event_resp *event)
{
	struct ucma_id *id = peek_unread_event(removal, ids, event);

	if (id) {
		removal->next_event += sizeof(*event);
	} else if ((id = peek_removed_id(ids))) {
		list_remove(&id->node);
		*event = (struct rdma_ucm_event_resp){ .uid = id->record.uid,
						       .id = id->record.handle,
						       .event = EVENT_DEVICE_REMOVAL };
	} else if (removal->owes_error) {
		/* Linux would wait for a new device, but none ever comes to this process. */
		removal->owes_error = false;
		return refuse(
			ENODEV,
			"the devices have gone, and rdma_cm with them; start this program again");
	} else {
		return removal->peer < 0 ? -EPIPE : -EAGAIN;
	}
	id->record.events_reported++;
	return 0;
}

int ucma_removal_get_event(struct ucma_removal *removal, struct ucma_ids *ids, int fd,
			   struct rdma_ucm_event_resp *event)
{
	int error = take_event(removal, ids, event);

	clear_readable_if_done(removal, ids, fd);
	return error;
}

int ucma_removal_destroy_id(struct ucma_removal *removal, struct ucma_ids *ids, int fd,
			    uint32_t handle, struct rdma_ucm_destroy_id_resp *response)
{
	const struct ucma_id *id = ucma_ids_find(ids, handle);

	if (!id)
		return -ENOENT;
	response->events_reported = id->record.events_reported;
	ucma_ids_forget(ids, handle);
	clear_readable_if_done(removal, ids, fd);
	return 0;
}
