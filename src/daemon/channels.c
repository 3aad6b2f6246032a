#include "daemon/channels.h"

#include <stdlib.h>

#include "base/fd.h"
#include "base/memory.h"
#include "mgmt/cm_command.h"
#include "mgmt/cm_id.h"

/* The program's end holds one byte while events wait. We keep that end too, to take it back. */
struct channel {
	struct cm_channel cm;
	struct list node;
	uint32_t number;
	int ours, theirs;
};

void channels_init(struct channels *channels, struct cm *cm, struct state *state)
{
	channels->cm = cm;
	channels->state = state;
	list_init(&channels->open);
}

void channel_set_readable(struct cm_channel *cm_channel, bool readable)
{
	struct channel *channel = container_of(cm_channel, struct channel, cm);
	char byte = 0;

	if (readable)
		send(channel->ours, &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	else
		recv(channel->theirs, &byte, 1, MSG_DONTWAIT);
}

int channels_serve_open(struct channels *channels, struct call *call)
{
	struct channel *channel;

	if (call->process == NO_PROCESS || call->received->count != 2)
		return -EINVAL;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	/* The counter is in the state file, so a new daemon reuses no number of an earlier one. */
	channel->number = call->reply->number = ++channels->state->last_generation;
	cm_open_channel(&channel->cm, channel->number, call->process);
	channel->cm.host = call->host;
	channel->ours = call_take_fd(call, 0);
	channel->theirs = call_take_fd(call, 1);
	list_append(&channels->open, &channel->node);
	return 0;
}

static struct channel *find_channel(const struct channels *channels, const struct call *call)
{
	list_for_each(channel, &channels->open, struct channel, node)
		if (channel->number == call->request->number)
			return channel;
	return NULL;
}

static void close_channel(struct channels *channels, struct channel *channel)
{
	cm_close_channel(channels->cm, &channel->cm);
	fd_release(&channel->ours);
	fd_release(&channel->theirs);
	list_remove(&channel->node);
	free(channel);
}

int channels_serve_close(struct channels *channels, struct call *call)
{
	struct channel *channel = find_channel(channels, call);

	if (channel)
		close_channel(channels, channel);
	return 0;
}

/* The library carries on without us; see uapi/ucma_removal.h. */
static void hand_over(struct channels *channels, struct channel *channel)
{
	int events = memory_file("uroce-cm-events", 0), token = 0;
	struct control_fds fds = {
		CM_HANDOVER_FDS,
		{ [CM_HANDOVER_SOCKET] = channel->ours, [CM_HANDOVER_EVENTS] = events }
	};
	struct rdma_ucm_event_resp event;

	if (events < 0)
		return;
	while (cm_take_event(channels->cm, &channel->cm, &event))
		raw_write(events, &event, sizeof(event));
	control_send(channel->ours, &token, sizeof(token), &fds);
	fd_release(&events);
}

void channels_close_all(struct channels *channels)
{
	list_for_each(channel, &channels->open, struct channel, node) {
		if (channels->state->removed)
			hand_over(channels, channel);
		close_channel(channels, channel);
	}
}

int channels_serve_command(struct channels *channels, struct call *call)
{
	struct channel *channel = find_channel(channels, call);
	struct cm_reply reply;
	int error;

	if (!channel)
		return because(
			&call->reply->reason, EIO,
			"this rdma_cm channel died with an earlier daemon; create a new one");
	error = cm_command(channels->cm, &channel->cm, call->request->data, call->request->length,
			   &reply, &call->reply->reason);
	call->reply->length = offsetof(struct cm_reply, response) + reply.length;
	memcpy(call->reply->data, &reply, call->reply->length);
	return error;
}
