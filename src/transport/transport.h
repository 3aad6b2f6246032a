/*
 * The RC, UC and UD transport, with no I/O and no clock inside.
 *
 * The caller feeds a QP packets (qp_receive) and the time (qp_expire), and lets its two halves send
 * (qp_run_requester, qp_run_responder) whenever they ask to. All calls for the QPs of one
 * `struct transport` must be serialised.
 */
#pragma once

#include "base/gather.h"
#include "device/keys.h"
#include "device/path.h"
#include "fault/match.h"
#include "transport/congestion.h"
#include "transport/queues.h"

#define INJECTED_FAULT "an injected fault" /* in a cause, which then needs no other advice */
#define TURN_PACKETS 128		   /* that one QP sends before the next has its turn */

struct qp;

struct injected_fault {
	enum fault_kind kind;
	uint8_t syndrome; /* for FAULT_NAK */
};

struct transport_ops {
	/* How many packets the path takes now as one frame; 0 if it is full. */
	uint32_t (*room)(struct qp *qp, struct path *path, uint32_t dest_qpn);
	/* Returns -EFAULT if the payload cannot be read. Loss is not an error. */
	int (*transmit)(struct qp *qp, struct path *path, const struct packet *frame,
			struct gather *payload);
	/* The path of an address handle in the QP's PD, or NULL. */
	struct path *(*find_ah)(struct qp *qp, uint32_t handle);
	void (*notify)(struct qp *qp, struct cq *cq);
	/* `source` is the QP, one of its CQs or its SRQ, as the type implies. */
	void (*event)(struct qp *qp, void *source, enum ibv_event_type type);
	/* Says why the QP failed, and which counter's advice applies. */
	void (*failed)(struct qp *qp, enum counter counter, const char *cause);
	/* Asked once for each message, while `*intercepting`. */
	struct injected_fault (*inject)(struct qp *qp, uint32_t kinds,
					enum fault_direction direction, enum traffic_class class,
					const union ibv_gid *peer);
};

/* Bytes that all QPs together may have in flight on the wire, so that socket buffers hold them. */
struct send_window {
	uint64_t limit, used;
	/* A slow receiver must not get more than it can read within an ACK timeout. */
	uint64_t withheld, last_cut;
};

struct transport {
	const struct transport_ops *ops;
	uint64_t now; /* the caller keeps this current */
	struct key_table *keys;
	struct spinlock *binding_lock; /* for changes to windows and to their regions */
	const bool *intercepting;
	struct send_window window;
	uint32_t sends_pending; /* work requests begun and not finished, on all QPs */
	bool memory_written;	/* set by each WRITE that completes no receive */
};

/* PSNs in here run on in 32 bits; packets carry the low 24. */
struct requester {
	/* Send queue indexes, in this order: head <= sending <= prepared <= the producer's. */
	uint32_t head, sending, prepared;
	uint32_t unacked_psn, next_psn; /* the packets in flight */
	uint32_t new_psn;		/* the first that was never sent */
	uint32_t assigned_psn;		/* the first that no work request has */
	uint32_t unrequested;		/* packets since the last that asked for an ACK */
	uint32_t read_chunk;		/* the most packets that one READ request asks for */
	uint32_t rd_atomic_in_flight;
	uint8_t retries_left, rnr_retries_left;
	bool gap_seen;	/* an implied NAK has been acted on, with no progress since */
	bool timed_out; /* with no progress since */
	bool draining;

	uint64_t ack_deadline, probe_deadline, rnr_deadline; /* 0 while stopped */
	uint64_t lossy_until; /* probes retransmit only on a path that has lost packets of late */
	uint64_t probe_interval;
	uint64_t round_trip, sample_start; /* sample_start is 0 while nothing is timed */
	uint32_t sample_psn;

	uint32_t charged_from; /* the first PSN that counts against the send window */
	uint64_t charge;
};

/* A READ or an atomic that was accepted, kept to answer it and to answer it again. */
struct response {
	uint64_t va;
	uint64_t original;
	uint32_t rkey, length;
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
	uint32_t qpn, pd;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	bool signals_all;
	bool wants_requester, wants_responder; /* to be run; the caller clears these */
	bool windowed;			       /* its path is the wire */
	bool paced_by_path;		       /* the caller has moved congestion.paused_until */
	uint32_t mtu;			       /* bytes; the caller sets it for UD */
	uint32_t max_send_sge, max_inline;
	struct ring send_queue;
	struct receive_queue *receive_queue;
	struct cq *send_cq, *receive_cq;
	struct path path;
	struct requester requester;
	struct congestion congestion;
	struct ibv_qp_attr attr;
	struct responder responder;
};

enum run_result {
	RUN_IDLE,    /* until it asks again */
	RUN_MORE,    /* it has had its turn */
	RUN_BLOCKED, /* until the path has room */
};

/* Checks a transition and its attributes, as far as the transport knows them. Returns -EINVAL. */
int qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
		    enum ibv_mtu port_mtu);
/* Applies what qp_check_modify() allowed. The caller sets `path` and `responses` first. */
void qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask);
void qp_query(const struct qp *qp, struct ibv_qp_attr *attr);

/* Work requests were posted. Returns -EINVAL, and drops them, if the QP cannot send yet. */
int qp_doorbell(struct qp *qp);
/* Completes the receives that were posted to a QP in the error state. */
void qp_flush_receives(struct qp *qp);
void qp_receive(struct qp *qp, const struct packet *packet, const struct flow *flow);
enum run_result qp_run_requester(struct qp *qp);
enum run_result qp_run_responder(struct qp *qp);
uint64_t qp_deadline(const struct qp *qp);
void qp_expire(struct qp *qp);
/* Whether qp_expire() would now spend a retry, and a way to spare it by waiting once more. */
bool qp_is_timing_out(const struct qp *qp);
void qp_extend_timeout(struct qp *qp);
/* Applies one of FATAL_FAULTS. `receiving` says which of the QP's CQs a CQ fault strikes. */
void qp_strike(struct qp *qp, enum fault_kind kind, bool receiving);

static inline uint32_t qp_responses_needed(uint8_t max_dest_rd_atomic)
{
	return 1U << log2_ceil(max_dest_rd_atomic);
}

static inline void qp_count(struct qp *qp, enum counter counter, uint64_t amount)
{
	cell_add(&qp->counters[counter], amount);
	count(qp->port_counters, counter, amount);
}

static inline bool qp_can_receive(const struct qp *qp)
{
	return qp->state >= IBV_QPS_RTR && qp->state < IBV_QPS_ERR;
}
