/*
 * A lane is a set of QPs with one lock, one link and one block of QP numbers. Threads that use
 * separate CQs get separate lanes, and so do not contend.
 */
#pragma once

#include "base/lock.h"
#include "link/direct.h"
#include "progress/driver.h"
#include "progress/engine.h"
#include "progress/events.h"
#include "progress/scheduler.h"
#include "transport/qp.h"

#define DEEP_PIPELINE 16  /* requests or completions, from which a program counts as streaming */
#define CLOCK_INTERVAL 64 /* polls between looks at the clock, on a lane that can do without */

/* The CQs, SRQs and QPs of objects/ each hold one of the next three. */
struct lane_cq {
	struct cq cq;
	struct engine *engine;
	struct lane *home; /* of its first QP */
	uint32_t lanes;	   /* that polling it drives, a bit for each of the engine's */
	uint32_t polls;	   /* that found it not empty */
	bool armed;	   /* and counted as such in its home */
	struct event_queue *channel;
	struct event event;
	struct event_source *async;
	struct list moderated; /* in the engine */
};

struct lane_srq {
	struct receive_queue queue;
	struct lane *home;
	struct event_source *async;
};

/* One of those who hear an XRC target's events. */
struct qp_listener {
	struct list node;
	struct event_source events;
};

struct lane_qp {
	struct qp qp;
	struct lane *lane;
	struct qp_summary *summary;
	struct route route;
	uint32_t predicted_generation; /* the link's, while the QP may use predicted.h */
	uint64_t peer_envelope;	       /* the id of an inlet's envelope that is known to suit it */
	struct sender requester, responder;
	struct list noticing, unclocked;
	uint64_t sent_position; /* after its last request, in the ring to a peer on this host */

	struct list node; /* in its lane */
	struct timer timer;
	uint64_t peer_progress;
	struct tx_queue own_queue; /* of a UD QP, which no other's destination may hold up */
	struct direct_memo direct;
	uint32_t streak, streak_msn; /* WRITEs in a row, since the peer's last message */
	uint64_t streak_time;
	uint32_t groups;	    /* multicast groups that it is attached to */
	struct event_source *async; /* NULL for an XRC target, which has listeners */
	struct list listeners;
};

struct lane {
	struct lock lock;
	enum driver driver;
	bool wakes_thread;    /* once it is unlocked */
	bool backlogged;      /* some QP has more to send */
	bool acks_deferred;   /* until the program's reply, or its next poll */
	uint32_t polls, uses; /* by the program; the thread looks whether they move */
	uint32_t armed_cqs;
	uint32_t last_pass; /* frames that the last round took from the inbox */
	struct engine *engine;
	struct transport transport;

	struct scheduler scheduler;
	struct list notices;   /* QPs with an ACK, a NAK or a CNP to send */
	struct list unclocked; /* QPs whose ACK timer starts at the next look at the clock */
	struct timers timers;
	struct list qps, groups;

	/* The thread's own. */
	uint32_t polls_seen CACHE_ALIGNED, uses_seen;
	uint32_t polls_when_helped; /* for pollers of other lanes, which help this one */

	struct lane_header *header;
	struct lane_record *record;
	uint32_t index, number; /* among the engine's lanes, and among the host's */
	uint32_t qp_count, free_summary_count;
	uint32_t faults_cleared, map_generations[MAX_HOST_DEVICES];
	bool is_spared; /* its host has rules, but they are for peers that no QP here has */
	bool paces;	/* a QP has had a rate limit, so the lane needs the time */
	/* For XRC initiators, and for targets until their first request. */
	struct receive_queue no_receives;
	struct lane_cq no_cq;
	struct peer_lookup lookup;
	struct tx_queue wire_requests, wire_responses;
	struct link link;
	struct tx_queue ring_queues[MAX_LANES + 1]; /* by any QP number's lane */
	struct lane_qp *by_index[LANE_QPS];	    /* of a QP number */
	struct timer *heap[LANE_QPS + 1];
	uint16_t free_summaries[LANE_QPS];
};

/* These need the lane's lock. */
void lane_drive(struct lane *lane, enum driver_event event);
void lane_watch_sockets(struct lane *lane, bool watch);
void cq_note_armed(struct lane_cq *cq, bool armed);

static inline bool lane_is_polled(const struct lane *lane)
{
	return load_relaxed(&lane->driver) == DRIVER_PROGRAM;
}

static inline uint32_t lane_count_poll(struct lane *lane)
{
	uint32_t polls = load_relaxed(&lane->polls) + 1;

	store_relaxed(&lane->polls, polls);
	return polls;
}

/* The thread must not sleep for good on what the program leaves behind. Needs the lock. */
static inline void lane_count_use(struct lane *lane)
{
	store_relaxed(&lane->uses, lane->uses + 1);
	if (unlikely(lane->driver == DRIVER_DORMANT))
		lane_drive(lane, PROGRAM_USES);
}

static inline uint64_t lane_deadline(const struct lane *lane)
{
	return min_u64(timers_next(&lane->timers), link_deadline(&lane->link));
}

static inline struct lane_qp *lane_find_qp(const struct lane *lane, uint32_t qpn)
{
	struct lane_qp *qp = lane->by_index[qpn_index(qpn)];

	return qp && qp->qp.qpn == qpn ? qp : NULL;
}

static inline struct lane_qp *lane_qp_of(struct qp *qp)
{
	return container_of(qp, struct lane_qp, qp);
}

static inline struct lane_cq *lane_cq_of(struct cq *cq)
{
	return container_of(cq, struct lane_cq, cq);
}
