/* The programs' netlink and user-MAD descriptors, which are sockets to us. */
#include <rdma/ib_user_mad.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "daemon/internal.h"

#define MAX_REQUEST 8192

struct datagram {
	struct list node;
	size_t length;
	char bytes[];
};

struct relay {
	struct watch watch;
	void (*answer)(struct daemon *daemon, struct relay *relay, void *request, size_t length);
	unsigned int device;
	struct list unsent; /* we read no further request until these have gone */
};

static void queue_datagram(void *context, const void *bytes, size_t length)
{
	struct datagram *datagram = malloc(sizeof(*datagram) + length);
	struct relay *relay = context;

	if (!datagram) {
		shutdown(relay->watch.fd, SHUT_RDWR); /* better than an answer with a hole in it */
		return;
	}
	*datagram = (struct datagram){ .length = length };
	memcpy(datagram->bytes, bytes, length);
	list_append(&relay->unsent, &datagram->node);
}

static void answer_netlink(struct daemon *daemon, struct relay *relay, void *request, size_t length)
{
	clients_reap(daemon);
	nldev_answer(&daemon->nldev, request, length, queue_datagram, relay);
}

/* Only our own port answers. Anything else comes back unanswered, as after a timeout. */
static void answer_mad(struct daemon *daemon, struct relay *relay, void *request, size_t length)
{
	struct ib_user_mad_hdr *header = request;
	uint8_t *mad = (uint8_t *)(header + 1);
	union ibv_gid gid;
	bool ours;

	if (length < sizeof(*header) + MAD_HEADER_SIZE)
		return;
	memcpy(&gid, header->gid, sizeof(gid));
	ours = !header->grh_present ||
	       state_find_owner(daemon->state, relay->device, &gid) == (int)relay->device;
	header->status =
		ours && gsi_answer_performance(daemon, relay->device, mad, true) ? 0 : ETIMEDOUT;
	header->length = sizeof(*header) + MAD_SIZE;
	if (!header->status || header->timeout_ms)
		queue_datagram(relay, header, header->length);
}

static void close_relay(struct daemon *daemon, struct relay *relay)
{
	list_for_each(datagram, &relay->unsent, struct datagram, node)
		free(datagram);
	watch_remove(daemon, &relay->watch);
	fd_release(&relay->watch.fd);
	free(relay);
}

static void send_queued(struct relay *relay)
{
	list_for_each(datagram, &relay->unsent, struct datagram, node) {
		if (send(relay->watch.fd, datagram->bytes, datagram->length,
			 MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return;
		list_remove(&datagram->node);
		free(datagram);
	}
}

static void on_relay(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	struct relay *relay = container_of(watch, struct relay, watch);
	uint64_t request[MAX_REQUEST / 8] = { 0 };
	ssize_t length;

	if (events & (EPOLLHUP | EPOLLERR)) {
		close_relay(daemon, relay);
		return;
	}
	length = events & EPOLLIN ? recv(watch->fd, request, sizeof(request), MSG_DONTWAIT) : -1;
	if (length > 0)
		relay->answer(daemon, relay, request, length);
	send_queued(relay);
	watch_change(daemon, watch, list_empty(&relay->unsent) ? EPOLLIN : EPOLLOUT);
}

static int open_relay(struct call *call,
		      void (*answer)(struct daemon *, struct relay *, void *, size_t))
{
	struct relay *relay;
	int error;

	if (call->request->device >= call->daemon->state->device_count)
		return -ENOENT;
	relay = calloc(1, sizeof(*relay));
	if (!relay)
		return -ENOMEM;
	*relay = (struct relay){ .watch = { call_take_fd(call, 0), on_relay },
				 .answer = answer,
				 .device = call->request->device };
	list_init(&relay->unsent);
	error = watch_add(call->daemon, &relay->watch, EPOLLIN);
	if (error)
		close_relay(call->daemon, relay);
	return error;
}

int serve_open_nldev(struct call *call)
{
	return open_relay(call, answer_netlink);
}

int serve_open_umad(struct call *call)
{
	return open_relay(call, answer_mad);
}
