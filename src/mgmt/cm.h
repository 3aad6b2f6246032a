/*
 * rdma_cm over the InfiniBand connection manager, with no I/O and no clock inside. It takes
 * commands, MADs and the time; it gives MADs, events and its next deadline.
 *
 * This header has the types. The way in is cm_id.h, cm_command.h, cm_receive.h and cm_connect.h.
 */
#pragma once

#include "base/list.h"
#include "base/timers.h"
#include "device/state.h"
#include "mgmt/cm_abi.h"
#include "wire/mad.h"

#define CM_ID_BITS 18
#define MAX_CM_IDS (1 << CM_ID_BITS)
#define CM_BUCKETS 4096
#define CM_MAX_ACK_TIMEOUT 31
#define CM_SILENCED 256

struct cm;
struct cm_channel;

/* A question to the host's routing table, and its answer. */
struct cm_route {
	union ibv_gid destination;
	uint32_t scope;	      /* the interface that a link-local destination names, or 0 */
	int device;	      /* negative if unbound; in the answer, if no device leads there */
	union ibv_gid source; /* given if bound; otherwise answered, or left zero */
	uint8_t hop_limit;    /* answered */
};

struct cm_ops {
	void (*send)(struct cm *cm, unsigned int device, const struct flow *flow,
		     const uint8_t mad[MAD_SIZE]);
	/* Returns the routing table's error, such as -ENETUNREACH. */
	int (*route)(struct cm *cm, struct cm_route *route);
	/* The channel has got its first event, or lost its last. */
	void (*set_readable)(struct cm_channel *channel, bool readable);
	/* Returns 0 once the next hop is known, -EAGAIN until then, or another error. */
	int (*find_neighbour)(struct cm *cm, unsigned int device, const struct flow *flow);
	/* Offers the local device a loopback address as a GID. May be NULL. */
	void (*adopt_address)(struct cm *cm, const union ibv_gid *address);
	/* Whether any interface of the host has the address. */
	bool (*has_address)(struct cm *cm, const union ibv_gid *address);
	/* What the fault rules do at this step. It may be NULL. */
	enum connection_fault (*draw_fault)(struct cm *cm, enum connection_step step,
					    unsigned int device, const union ibv_gid *peer);
};

/* An open rdma_cm descriptor. */
struct cm_channel {
	uint32_t number;
	uint32_t process; /* its slot in the shared state */
	uint8_t host;	  /* 0 unless the caller sets it */
	struct list ids, events;
};

enum cm_state {
	CM_IDLE,
	CM_ADDRESS_BOUND,
	CM_ADDRESS_QUERY, /* it waits for the next hop to answer */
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
	struct rdma_ucm_ece ece; /* that we offer */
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
	uint8_t host;
	bool removed; /* its device was unplugged; it can only be destroyed */
	int device;   /* negative while there is none */
	struct flow flow;
	uint32_t qkey;
	uint32_t backlog;     /* room for unread requests */
	struct cm_id *parent; /* the listener of an unread request, or a membership's identifier */

	uint32_t local_id, remote_id;
	uint64_t transaction, remote_guid;
	struct cm_connection connection;
	struct list by_port, by_remote_id, by_remote_qp, on_device;

	uint8_t sent[MAD_SIZE]; /* the last message, for retransmission */
	struct timer timer;
	uint32_t retries;
	uint64_t query_deadline;
	uint64_t mra_deadline; /* until then, retries are not counted; 0 without an MRA */
};

struct cm {
	const struct cm_ops *ops;
	const struct state *state;
	uint64_t now;  /* the caller keeps this current */
	uint64_t seed; /* the caller makes it unpredictable */
	uint32_t next_handle, handles_used, id_count;
	uint32_t abandoned; /* identifiers that are destroyed, but still finish the protocol */
	uint32_t silenced[CM_SILENCED], silenced_count; /* by rules: the latest communication IDs */
	struct timers timers;
	struct list on_devices; /* identifiers, in the order in which they got their device */
	struct list by_port[CM_BUCKETS], by_remote_id[CM_BUCKETS], by_remote_qp[CM_BUCKETS];
	struct cm_id *ids[MAX_CM_IDS];
	struct timer *heap[MAX_CM_IDS + 1];
};

static inline uint64_t cm_deadline(const struct cm *cm)
{
	return timers_next(&cm->timers);
}

static inline bool cm_is_datagram(const struct cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

/* Of the IP addressing annex: the port space, then the port. */
static inline uint64_t cm_service_id(const struct cm_id *id, const union ip_address *address)
{
	return (uint64_t)id->port_space << 16 | sockaddr_port(address);
}
