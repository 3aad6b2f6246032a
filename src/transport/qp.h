/*
 * The RC, UC and UD transport, with no I/O and no clock inside.
 *
 * The caller feeds a QP packets (qp_receive) and the time (qp_expire). It then reads `wants`, and
 * takes the frames that the QP has to send from requester.h and responses.h. All calls for the QPs
 * of one `struct transport` must be serialised.
 */
#pragma once

#include <sys/uio.h>

#include "device/adapter.h"
#include "device/keys.h"
#include "device/path.h"
#include "fault/match.h"
#include "transport/congestion.h"
#include "transport/cq.h"
#include "transport/receive_queue.h"
#include "transport/service.h"

struct held;
struct qp;
struct xrc_table;

/* Why a QP failed or lost a message. */
struct failure {
	enum counter counter;
	const char *cause;
	const char *advice; /* NULL if the counter's will do */
};

/* Hears of what is rare. Nothing is called for a message that goes well. */
struct transport_observer {
	/* `source` is the QP, one of its CQs or its SRQ, as the type implies. */
	void (*event)(struct qp *qp, void *source, enum ibv_event_type type);
	/* Comes before the completions that the failure causes. */
	void (*failed)(struct qp *qp, const struct failure *failure);
};

/* Bytes that all QPs together may have in flight on the wire, so that socket buffers hold them. */
struct tx_budget {
	uint64_t limit, used;
	/* A slow receiver must not get more than it can read within an ACK timeout. */
	uint64_t withheld, last_cut, last_ack;
};

struct transport {
	uint64_t now;
	/*
	 * Within a host and without faults, only the ACK timeout needs the time. The caller may
	 * then clear this and let `now` grow old, at the price of serving WANT_CLOCK.
	 */
	bool now_is_exact;
	bool memory_written;	   /* set by each WRITE that completes no receive */
	uint32_t sends_pending;	   /* work requests begun and not finished, on all QPs */
	uint32_t duplicates, gaps; /* running counts of requests that came again, and of NAKs */
	struct key_table *keys;
	struct fault_rule *rules; /* NULL while there are none */
	struct tx_budget budget;
	const struct transport_observer *observer;
	struct spinlock *binding_lock;	  /* for changes to memory windows and to their regions */
	struct address *const *addresses; /* MAX_HANDLES of them, by handle; may hold NULL */
	const struct xrc_table *xrc_table;
};

/* What a QP asks of its caller, who clears the bits. */
enum qp_want {
	WANT_REQUESTER = 1 << 0,  /* it has requests to send */
	WANT_RESPONDER = 1 << 1,  /* it has responses to READs and atomics to send */
	WANT_NOTICE = 1 << 2,	  /* it has an ACK, a NAK or a CNP to send */
	WANT_CLOCK = 1 << 3,	  /* call recovery_start_ack_timer() once the time is exact */
	WANT_TIMER = 1 << 4,	  /* qp_deadline() may have come nearer */
	WANT_OVERDRAFT = 1 << 5,  /* run its requester now, ahead of those that wait */
	WANT_SEND_EVENT = 1 << 6, /* its send CQ is due a completion event */
	WANT_RECEIVE_EVENT = 1 << 7,
	WANT_PUBLISH = 1 << 8,	    /* its state has changed */
	WANT_DEVICE_FATAL = 1 << 9, /* a fault rule has struck its device */
	WANT_REPREDICT = 1 << 10,   /* `held` has come or gone, which bars header prediction */
};

/* What a failure has shown the peer to be configured otherwise in. */
enum disagreement {
	DISAGREES_ON_NOTHING,
	DISAGREES_ON_MTU,
	DISAGREES_ON_PSN,
	DISAGREES_ON_DEPTH,
};

/* PSNs in here run on in 32 bits; packets carry the low 24. */
struct requester {
	/* Send queue indexes, in this order: the consumer's, sending, prepared, the producer's. */
	uint32_t sending, prepared;
	uint32_t unacked_psn, next_psn; /* the packets in flight */
	uint32_t new_psn;		/* the first that was never sent */
	uint32_t assigned_psn;		/* the first that no work request has */
	uint32_t unrequested;		/* packets since the last that asked for an ACK */
	uint32_t read_chunk;		/* the most packets that one READ request asks for */
	uint32_t rd_atomic_in_flight;
	uint8_t retries_left, rnr_retries_left;
	bool gap_seen;	/* an implied NAK has been acted on, with no progress since */
	bool timed_out; /* with no progress since */
	bool overdraws; /* its next frame may exceed the shared budget */
	bool draining;
	bool psn_mismatch; /* the peer answers, but expects `peer_psn` */
	bool peer_missed;  /* it has reported a gap, most recently at `missed_psn` */
	uint32_t peer_psn, missed_psn;

	uint64_t ack_deadline, probe_deadline, rnr_deadline; /* 0 while stopped */
	uint64_t lossy_until; /* probes retransmit only on a path that has lost packets of late */
	uint64_t probe_interval;
	uint64_t round_trip, sample_start; /* sample_start is 0 while nothing is timed */
	uint32_t sample_psn;

	uint32_t charged_from; /* the first PSN that counts against the shared budget */
	uint64_t charge;
};

/* A READ or an atomic that was accepted, kept to answer it and to answer it again. */
struct response {
	uint64_t va;
	uint64_t original;
	uint32_t pd, rkey, length;
	uint32_t psn, packets, msn;
	uint32_t first, next, end; /* what to send, in packets from `psn` */
	uint8_t operation;
	bool answered; /* whole, at least once */
	bool repeated;
};

struct responder {
	uint32_t expected_psn, msn;
	uint8_t operation; /* of the message in progress, or OPERATION_RESERVED */
	bool nak_sent;	   /* with no progress since */
	bool established;
	bool has_receive;
	uint8_t pending_syndrome;
	bool ack_pending, cnp_pending;
	uint32_t pending_psn;
	uint64_t last_cnp;

	uint32_t offset; /* into the message */
	uint64_t va;	 /* of the WRITE in progress */
	uint32_t rkey, length;

	struct response *responses; /* the caller provides qp_responses_needed() of these */
	uint32_t responses_made, responses_sent; /* running counts */
	uint32_t oldest_response;		 /* that is still kept */

	struct receive receive;
};

struct qp {
	struct transport *transport;
	uint64_t *counters; /* NAMED_COUNTERS of the QP's own */
	struct counters *port_counters;
	uint32_t wants;
	uint32_t qpn, pd;
	enum ibv_qp_state state;
	struct service_traits service;
	uint32_t mtu; /* bytes; the caller sets it for UD */
	bool signals_all;
	bool on_wire;	      /* it is reliable, and its peer is on another host */
	bool paced_by_path;   /* a capped path has moved congestion.paused_until */
	uint8_t disagreement; /* enum disagreement */
	struct ring send_queue;
	struct receive_queue *receive_queue;
	struct cq *send_cq, *receive_cq;
	struct held *held; /* NULL unless timing is hostile; see timing.h */
	struct path path;
	struct requester requester;
	struct congestion congestion;
	struct fault_cursor *fault_cursor;
	struct ibv_qp_attr attr;
	struct responder responder;
	const struct adapter *adapter; /* its device's */
	const void *xrc_domain;	       /* of a target */
	bool never_probes;	       /* it retransmits only on a NAK or a timeout */
};

/* A frame on its way out of a QP. */
struct outgoing {
	struct path *path;
	struct send_wqe *wqe; /* of a request */
	uint32_t dest_qpn;
	uint32_t end_psn; /* that follows it, or follows its response */
	struct packet frame;
	struct iovec *payload; /* the caller provides room for MAX_SGE pieces */
};

void qp_receive(struct qp *qp, const struct packet *packet, const struct flow *flow,
		uint32_t wire_size);
uint64_t qp_deadline(const struct qp *qp);
void qp_expire(struct qp *qp);

static inline uint32_t qp_responses_needed(uint8_t max_dest_rd_atomic)
{
	return 1U << log2_ceil(max_dest_rd_atomic);
}

static inline void qp_count(struct qp *qp, enum counter counter, uint64_t amount)
{
	cell_add(&qp->counters[counter], amount);
	count(qp->port_counters, counter, amount);
}

/* The same twice, with half the loads. */
static inline void qp_count_two(struct qp *qp, enum counter first, uint64_t first_amount,
				enum counter second, uint64_t second_amount)
{
	struct counters *port = qp->port_counters;
	uint64_t *own = qp->counters;

	cell_add(&own[first], first_amount);
	cell_add(&own[second], second_amount);
	count(port, first, first_amount);
	count(port, second, second_amount);
}

/* The caller counts what reaches the QP, and the transport what the QP then accepts. */
static inline void qp_count_arrival(struct qp *qp, uint32_t packets, uint32_t bytes)
{
	uint64_t *counters = qp->counters;

	cell_add(&counters[COUNTER_RX_PKTS], packets);
	cell_add(&counters[COUNTER_RX_BYTES], bytes);
	cell_add(&counters[COUNTER_RX_ROCE_ONLY_PKTS], packets);
	cell_add(&counters[COUNTER_RX_ROCE_ONLY_BYTES], bytes);
}

static inline void qp_count_good(struct qp *qp, uint32_t packets, uint32_t bytes)
{
	qp_count_two(qp, COUNTER_RX_ROCE_GOOD_PKTS, packets, COUNTER_RX_ROCE_GOOD_BYTES, bytes);
}

static inline bool qp_is_connected_to(const struct qp *qp, const struct flow *incoming)
{
	return gid_equal(&incoming->sgid, &qp->path.flow.dgid) &&
	       gid_equal(&incoming->dgid, &qp->path.flow.sgid);
}

static inline bool qp_can_receive(const struct qp *qp)
{
	return qp->state >= IBV_QPS_RTR && qp->state < IBV_QPS_ERR;
}

void qp_trace_state(const struct qp *qp, enum ibv_qp_state state) COLD;

/* Posting reads the state without the caller's lock. */
static inline void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	qp_trace_state(qp, state);
	store_relaxed(&qp->state, state);
	qp->wants |= WANT_PUBLISH;
}

static inline uint32_t qp_packets_for(const struct qp *qp, uint32_t length)
{
	return likely(length <= qp->mtu) ? 1 : ((length - 1) >> __builtin_ctz(qp->mtu)) + 1;
}

static inline uint32_t qp_in_flight(const struct qp *qp)
{
	return qp->requester.next_psn - qp->requester.unacked_psn;
}

static inline enum disagreement qp_disagreement(const struct qp *qp)
{
	return load_relaxed(&qp->disagreement);
}

/* For a packet that has been refused. Only a message's last packet may be short of the MTU. */
static inline void qp_note_if_other_mtu(struct qp *qp, const struct packet *packet)
{
	uint32_t full = packet->span * qp->mtu;

	if (packet->length > full || (packet->span > 1 && packet->mtu != qp->mtu) ||
	    (packet->length < full &&
	     (opcode_traits(packet->opcode) & (HAS_PAYLOAD | IS_LAST)) == HAS_PAYLOAD))
		store_relaxed(&qp->disagreement, DISAGREES_ON_MTU);
}

static inline bool psn_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline void responder_end_message(struct responder *responder)
{
	responder->operation = OPERATION_RESERVED;
	responder->offset = 0;
}

/* Fills in the fields that every packet of the QP has. */
static inline void qp_begin_frame(const struct qp *qp, struct packet *frame, uint8_t opcode,
				  uint32_t dest_qpn, uint32_t psn)
{
	*frame = (struct packet){ .opcode = opcode,
				  .span = 1,
				  .pkey = DEFAULT_PKEY,
				  .dest_qp = dest_qpn,
				  .psn = psn & PSN_MASK,
				  .mtu = qp->mtu };
}

/* Slows the QP for what it has sent, if congestion notifications have asked for that. */
static inline void qp_meter(struct qp *qp, uint32_t bytes)
{
	if (qp->transport->now_is_exact && bytes &&
	    congestion_on_send(&qp->congestion, qp->transport->now, bytes))
		qp->wants |= WANT_TIMER;
}

/* For the caller, who reads nothing of `requester`, `responder` and `congestion` but by these. */

static inline uint32_t qp_send_psn(const struct qp *qp)
{
	return qp->requester.new_psn & PSN_MASK;
}

static inline uint32_t qp_receive_psn(const struct qp *qp)
{
	return qp->responder.expected_psn;
}

static inline uint32_t qp_messages_received(const struct qp *qp)
{
	return qp->responder.msn;
}

static inline bool qp_all_acknowledged(const struct qp *qp)
{
	return qp->requester.unacked_psn == qp->requester.new_psn;
}

/* Of the requests that have not completed. */
static inline uint32_t qp_requests_sent(const struct qp *qp)
{
	return qp->requester.sending - qp->send_queue.consumer;
}

static inline uint32_t qp_requests_unsent(const struct qp *qp)
{
	return ring_producer(&qp->send_queue) - qp->requester.sending;
}

/* Gives the QP room for qp_responses_needed(), or NULL, and returns what it had. */
static inline struct response *qp_swap_responses(struct qp *qp, struct response *responses)
{
	struct response *old = qp->responder.responses;

	qp->responder.responses = responses;
	return old;
}

/* A capped path has enough of the QP's packets queued until then. 0 means that it has no cap. */
static inline void qp_pace(struct qp *qp, uint64_t until)
{
	qp->paced_by_path = until;
	if (until > qp->transport->now && until > qp->congestion.paused_until) {
		qp->congestion.paused_until = until;
		qp->wants |= WANT_TIMER;
	}
}
