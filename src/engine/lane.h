/*
 * A lane is a set of QPs with one lock, one link and one block of QP numbers. Threads that use
 * separate CQs get separate lanes, and so do not contend.
 */
#pragma once

#include "engine/objects.h"
#include "link/link.h"

/* QPs that take turns to send the same way, and that all wait when the first one has to. */
struct line {
	struct list qps, node;
	uint32_t turn_used; /* packets that the first QP has sent in its turn */
};

#define WIRE_LINE MAX_LANES
#define DEEP_PIPELINE 16 /* requests or completions, from which a program counts as streaming */

struct lane {
	pthread_mutex_t lock;
	uint32_t waiters; /* for the lock; pollers stand back for them */
	struct process *process;
	uint32_t index; /* among the process's lanes */
	struct transport transport;

	bool attended;	 /* the program polls it, so packets need not wake the thread */
	bool dormant;	 /* the thread sleeps with no timeout, and must hear of any new work */
	bool backlogged; /* some QP has more to send */
	bool acks_deferred;
	bool responders_first;
	uint32_t polls, activity; /* by the program; the thread looks whether they move */
	uint32_t armed_cqs;
	uint32_t last_batch; /* frames that the last round took from the inbox */

	struct list responders, datagram_senders, busy_lines;
	struct timers timers;
	struct list groups;

	/* The thread's own. */
	uint32_t polls_seen CACHE_ALIGNED, activity_seen;
	uint32_t polls_when_helped; /* and this, the helping pollers' */

	struct fault_cursor multicast_faults;
	int file_fd;
	uint32_t qp_count, free_summary_count;
	struct line lines[WIRE_LINE + 1]; /* by destination lane */
	struct link link;
	struct qp_object *qps[LANE_QPS]; /* by a QP number's index */
	struct timer *heap[LANE_QPS + 1];
	uint16_t free_summaries[LANE_QPS];
	struct fault_cursor fault_cursors[LANE_QPS]; /* by summary slot */
};

/* lane.c: these need process.lock. */
int lane_choose(struct process *process, struct lane *preferred, struct lane **lane);
/* Waits until nothing that began before the call still touches the process's objects or memory. */
void lanes_quiesce(struct process *process);

/* These need the lane's lock too. */
void lane_add_qp(struct lane *lane, struct qp_object *qp);
void lane_remove_qp(struct qp_object *qp);
void lane_publish_qp(struct qp_object *qp);

/* locking.c. Unlocking sends what has become ready. */
void lane_lock(struct lane *lane);
/* The same in two steps, for the hot path. */
void lane_acquire(struct lane *lane);
void lane_glance_at_clock(struct lane *lane);
void lane_unlock(struct lane *lane);
/* Unlocks without sending. `active` tells the thread that the program has used the lane. */
void lane_leave(struct lane *lane, bool active);
void lane_flush_for_exit(struct lane *lane);

/* progress.c */
/* Must follow every call into the transport: acts on what the QP now wants. */
void lane_settle(struct qp_object *qp);
/* Leaves a QP's new requests to the next round. */
void lane_postpone(struct qp_object *qp);
/* One round of receiving, timers and sending. Returns whether anything happened. */
bool lane_progress(struct lane *lane, const struct cq *polled);
/* Takes in what has arrived and sends what is owed, as an adapter would have by now. */
void lane_catch_up(struct lane *lane);
void lane_transmit(struct lane *lane);
uint64_t lane_deadline(const struct lane *lane);

/* callbacks.c */
extern const struct transport_ops lane_transport_ops;
extern const struct link_ops lane_link_ops;
void lane_deliver(struct qp_object *qp, const struct packet *packet, const struct flow *flow);

/* direct.c */
/* Copies a WRITE straight into the peer's memory, if that is safe and saves waking it. */
bool direct_write(struct qp_object *qp, const struct packet *frame, const struct gather *payload);
void direct_acknowledge(struct qp_object *qp);
void direct_count_ack_sent(struct qp_object *qp);

/* stopped.c: whether a silent peer has yet to run, and so should cost no retry. */
bool peer_is_worth_waiting_for(const struct qp_object *qp);

/* attention.c */
void lane_attend(struct lane *lane);
/* The program has stopped polling, so packets must wake the thread again. */
void lane_release(struct lane *lane);
void lane_update_watch(struct lane *lane);
void cq_note_armed(struct cq_object *cq, bool armed); /* needs no lock */

/* multicast.c */
bool multicast_deliver(struct lane *lane, unsigned int device, const struct packet *packet,
		       const struct flow *flow);

/* The thread takes over a lane whose count stands still. */
static inline uint32_t lane_count_poll(struct lane *lane)
{
	uint32_t polls = load_relaxed(&lane->polls) + 1;

	store_relaxed(&lane->polls, polls);
	return polls;
}

static inline bool lane_trylock(struct lane *lane)
{
	note_locking();
	if (!load_relaxed(&lane->waiters) && !pthread_mutex_trylock(&lane->lock))
		return true;
	note_unlocked();
	return false;
}

static inline struct qp_object *qp_object_of(struct qp *qp)
{
	return container_of(qp, struct qp_object, qp);
}
