/*
 * rdma_cm over the InfiniBand connection manager, with no I/O and no clock inside. It takes
 * commands, MADs and the time; it gives MADs, events and its next deadline.
 */
#pragma once

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "base/list.h"
#include "base/timers.h"
#include "device/state.h"
#include "wire/mad.h"

#define CM_ID_BITS 18
#define MAX_CM_IDS (1 << CM_ID_BITS)
#define CM_BUCKETS 4096
#define CM_MAX_RESPONSE 1024

struct cm;
struct cm_channel;

struct cm_ops {
	void (*send)(struct cm *cm, unsigned int device, const struct flow *flow,
		     const uint8_t mad[MAD_SIZE]);
	/* Returns the device that leads to another host, and the address to send from. */
	int (*route)(struct cm *cm, const union ibv_gid *destination, uint32_t scope,
		     union ibv_gid *source);
	/* The channel has got its first event, or lost its last. */
	void (*set_readable)(struct cm_channel *channel, bool readable);
};

/* An open rdma_cm descriptor. */
struct cm_channel {
	uint32_t number;
	uint32_t process; /* its slot */
	struct list ids, events;
};

enum cm_state {
	CM_IDLE,
	CM_ADDRESS_BOUND,
	CM_ADDRESS_RESOLVED,
	CM_ROUTE_RESOLVED,
	CM_LISTENING,
	CM_REQUEST_SENT,
	CM_REQUEST_RECEIVED,
	CM_REPLY_SENT,
	CM_REPLY_RECEIVED,
	CM_ESTABLISHED,
	CM_DISCONNECT_SENT,
	CM_DISCONNECT_RECEIVED,
	CM_TIME_WAIT,
	CM_CLOSED,
	CM_MEMBERSHIP, /* of a multicast group; it shares the identifiers' handles and events */
};

/* What the handshake settles for the QP. */
struct cm_connection {
	uint32_t local_qpn, remote_qpn;
	uint32_t rq_psn, sq_psn;
	uint8_t responder_resources, initiator_depth;
	uint8_t retry_count, rnr_retry_count, ack_timeout;
	enum ibv_mtu mtu;
};

struct cm_id {
	uint32_t handle;
	enum cm_state state;
	struct cm_channel *channel; /* NULL once destroyed, while the protocol finishes */
	struct list node;	    /* in the channel */
	uint64_t uid;		    /* 0 until a request is accepted */
	uint32_t events_reported;
	uint16_t port_space;
	enum ibv_qp_type qp_type;

	bool reuses_address, family_only, family_only_set, ack_timeout_set;
	union ip_address source, destination;
	int device; /* negative while there is none */
	struct flow flow;
	uint32_t qkey;
	uint32_t backlog;     /* room for unread requests */
	struct cm_id *parent; /* the listener of an unread request, or a membership's identifier */

	uint32_t local_id, remote_id;
	uint64_t transaction, remote_guid;
	struct cm_connection connection;
	struct list by_port, by_remote_id, by_remote_qp;

	uint8_t sent[MAD_SIZE]; /* to repeat */
	struct timer timer;
	uint32_t retries;
	uint64_t patient_until; /* the peer has asked for time */
};

struct cm {
	const struct cm_ops *ops;
	const struct state *state;
	uint64_t now;  /* the caller keeps this current */
	uint64_t seed; /* the caller makes it unpredictable */
	uint32_t next_handle, handles_used, id_count, abandoned;
	struct timers timers;
	struct list by_port[CM_BUCKETS], by_remote_id[CM_BUCKETS], by_remote_qp[CM_BUCKETS];
	struct cm_id *ids[MAX_CM_IDS];
	struct timer *heap[MAX_CM_IDS + 1];
};

/* `cm` must be zeroed. */
void cm_init(struct cm *cm, const struct cm_ops *ops, const struct state *state, uint64_t seed);
void cm_open_channel(struct cm_channel *channel, uint32_t number, uint32_t process);
/* Destroys its identifiers, which disconnects their peers. */
void cm_close_channel(struct cm *cm, struct cm_channel *channel);

struct cm_reply {
	void *bytes; /* room for CM_MAX_RESPONSE, zeroed and aligned */
	uint32_t length;
	struct reason *reason; /* may be set on success too */
};

/* Carries out one write() to /dev/infiniband/rdma_cm. GET_EVENT returns -EAGAIN and never waits. */
int cm_command(struct cm *cm, struct cm_channel *channel, const void *command, size_t length,
	       struct cm_reply *reply);
/* Returns false for a MAD that is not the connection manager's, or that it had to drop. */
bool cm_receive(struct cm *cm, unsigned int device, const struct flow *flow,
		const uint8_t mad[MAD_SIZE]);
/* Whether the MAD is a request that nobody listens for. */
bool cm_lacks_listener(struct cm *cm, unsigned int device, const struct flow *flow,
		       const uint8_t mad[MAD_SIZE]);
void cm_expire(struct cm *cm);

static inline uint64_t cm_deadline(const struct cm *cm)
{
	return timers_next(&cm->timers);
}
