/* The steps of an rdma_cm connection. What they make lasts until the program ends. */
#ifndef CM_CASES_CM_H
#define CM_CASES_CM_H

#include <rdma/rdma_cma.h>

#include "common/check.h"

#define CM_BUFFER_BYTES 4096
#define CM_MESSAGE_BYTES 200
/* Time enough for a message within one host; for showing that something does not happen. */
#define CM_SETTLE_MS 200

/* Reasons in a REJ, from the InfiniBand specification. */
enum {
	REJECT_INVALID_SERVICE_ID = 8,
	REJECT_CONSUMER = 28
};

/* An acknowledged event. Its private data is here, no longer behind param's pointer. */
struct cm_event {
	struct rdma_cm_event is;
	uint8_t data[UINT8_MAX];
};

struct cm_pair {
	struct rdma_cm_id *listener, *client, *server;
};

#define EVENT(channel, type, status) cm_expect(__FILE__, __LINE__, channel, type, status)
#define EVENT_OK(channel, type) EVENT(channel, type, 0)

struct cm_event cm_next_event(struct rdma_event_channel *channel);
struct cm_event cm_expect(const char *file, int line, struct rdma_event_channel *channel,
			  enum rdma_cm_event_type type, int status);

struct sockaddr *cm_address(const char *text, uint16_t port);
uint16_t cm_port(struct rdma_cm_id *id);
int cm_set_option(struct rdma_cm_id *id, int name, int value);

/* Each of these has an event channel of its own. */
struct rdma_cm_id *cm_create(enum rdma_port_space space);
struct rdma_cm_id *cm_bound(enum rdma_port_space space, const char *address, uint16_t port);
struct rdma_cm_id *cm_listener(enum rdma_port_space space, const char *address, uint16_t port);
/* Resolved, with a QP, and ready to connect. */
struct rdma_cm_id *cm_client(enum rdma_port_space space, const char *address, uint16_t port);

void cm_resolve(struct rdma_cm_id *id, const char *address, uint16_t port);
/* Waits for a request and gives its id a QP. */
struct cm_event cm_take_request(struct rdma_cm_id *listener);
/* A listener, and a client for it that has not connected yet. */
struct cm_pair cm_pair_prepare(enum rdma_port_space space, const char *address);
/* Accepts the client's request, and waits until both ends are established. */
void cm_pair_accept(struct cm_pair *pair);
struct cm_pair cm_pair_connect(const char *address);

#endif
