#include "daemon/relays.h"

#include <rdma/ib_user_mad.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/fd.h"

#define MAX_REQUEST 8192
#define AWAIT_REQUEST (EPOLLIN | EPOLLRDHUP)

struct datagram {
	struct list node;
	size_t length;
	char bytes[];
};

struct relay {
	const struct relays *relays;
	struct watch watch;
	void (*answer)(struct relay *relay, void *request, size_t length);
	unsigned int host, device;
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

static void answer_netlink(struct relay *relay, void *request, size_t length)
{
	clients_reap(relay->relays->clients, NULL);
	nldev_answer(relay->relays->nldev, relay->host, request, length, queue_datagram, relay);
}

/* Only our own port answers. Anything else comes back unanswered, as after a timeout. */
static void answer_mad(struct relay *relay, void *request, size_t length)
{
	struct ib_user_mad_hdr *header = request;
	uint8_t *mad = (uint8_t *)(header + 1);
	union ibv_gid gid;
	bool ours;

	if (length < sizeof(*header) + MAD_HEADER_SIZE)
		return;
	memcpy(&gid, header->gid, sizeof(gid));
	ours = !header->grh_present ||
	       state_find_owner(relay->relays->state, relay->device, &gid) == (int)relay->device;
	header->status =
		ours && port_stats_answer_mad(relay->relays->stats, relay->device, mad, true)
			? 0
			: ETIMEDOUT;
	header->length = sizeof(*header) + MAD_SIZE;
	if (!header->status || header->timeout_ms)
		queue_datagram(relay, header, header->length);
}

static void close_relay(struct relay *relay)
{
	list_for_each(datagram, &relay->unsent, struct datagram, node)
		free(datagram);
	loop_remove(relay->relays->loop, &relay->watch);
	fd_release(&relay->watch.fd);
	free(relay);
}

/* Returns false if the program will never take them. */
static bool send_queued(struct relay *relay)
{
	list_for_each(datagram, &relay->unsent, struct datagram, node) {
		if (send(relay->watch.fd, datagram->bytes, datagram->length,
			 MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return errno != EPIPE;
		list_remove(&datagram->node);
		free(datagram);
	}
	return true;
}

static void on_relay(struct watch *watch, uint32_t events)
{
	struct relay *relay = container_of(watch, struct relay, watch);
	uint64_t request[MAX_REQUEST / 8] = { 0 };
	ssize_t length;

	if (events & (EPOLLHUP | EPOLLERR)) {
		close_relay(relay);
		return;
	}
	length = events & EPOLLIN ? recv(watch->fd, request, sizeof(request), MSG_DONTWAIT) : -1;
	if (length > 0)
		relay->answer(relay, request, length);
	/* A socket that the program has shut down is always ready, and would make the loop spin. */
	if (!send_queued(relay) || (!length && events & EPOLLRDHUP))
		close_relay(relay);
	else
		loop_change(relay->relays->loop, watch,
			    list_empty(&relay->unsent) ? AWAIT_REQUEST : EPOLLOUT);
}

static int open_relay(const struct relays *relays, struct call *call, unsigned int device,
		      void (*answer)(struct relay *, void *, size_t))
{
	struct relay *relay;
	int error;

	relay = calloc(1, sizeof(*relay));
	if (!relay)
		return -ENOMEM;
	*relay = (struct relay){ .relays = relays,
				 .watch = { call_take_fd(call, 0), on_relay },
				 .answer = answer,
				 .host = call->host,
				 .device = device };
	list_init(&relay->unsent);
	error = loop_add(relays->loop, &relay->watch, AWAIT_REQUEST);
	if (error)
		close_relay(relay);
	return error;
}

int relays_serve_open_nldev(const struct relays *relays, struct call *call)
{
	return open_relay(relays, call, 0, answer_netlink);
}

int relays_serve_open_umad(const struct relays *relays, struct call *call)
{
	int device = state_find_host_device(relays->state, call->host, call->request->device);

	return device < 0 ? device : open_relay(relays, call, device, answer_mad);
}
