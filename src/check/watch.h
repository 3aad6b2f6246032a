/* What the checker keeps about objects. Only the checker's files include this. */
#pragma once

#include "base/stack.h"
#include "objects/qp.h"

/* What a QP had had from its peer at some moment. */
struct heard {
	uint64_t writes;	 /* and atomics */
	uint32_t completions;	 /* the producer's index in its receive CQ */
	uint32_t receives_taken; /* from its receive queue */
};

/* A send request, from its posting until a polled completion covers it. */
struct request {
	const struct stack *posted;
	uint64_t wr_id, length;
	uint64_t checksum;
	struct heard heard;	 /* before the posting */
	uint32_t address_handle; /* 0 if it has none */
	uint8_t opcode, num_sge; /* no entries for inline data */
	bool signalled, fetches;
	bool has_checksum; /* that has yet to be compared */
	struct ibv_sge sges[];
};

/* A QP's completions may be polled after its destruction, so this is never freed. */
struct qp_watch {
	struct lock lock;
	struct qp_object *qp; /* NULL once it is destroyed */
	struct list node;     /* in `watched_qps` */

	struct ring requests;
	uint32_t compared;   /* no request before this index has a checksum */
	uint32_t fenced;     /* no request before this index can be overtaken */
	uint32_t fetches;    /* READs and atomics among the requests */
	uint32_t signalled;  /* requests among them, and the next */
	uint32_t overflowed; /* signalled requests that have left the ring for lack of room */
	int32_t receives;    /* posted and not polled; a poll may be counted before its post */
	uint32_t receives_polled_to; /* the consumer's index in its receive CQ, after the last */

	const struct stack *connected; /* the last change of its path, PSNs or depths */
	bool was_reset, has_sent, blamed_pair;
};

/* A receive that has outlived a region of its own. It is harmless unless a message comes. */
struct orphan {
	const struct stack *posted, *deregistered;
	uint64_t wr_id;
	uint32_t key;	/* 0 if there is none */
	uint32_t index; /* in its queue */
};

struct arming {
	uint32_t backlog_end; /* the CQ's entries before this index were there already */
	pid_t thread;	      /* 0 if none were, or the program need not look for them */
	uint64_t time;
	const struct stack *stack;
	const struct stack *slept; /* where that thread has since blocked on the channel, or NULL */
};

struct watch {
	const struct stack *made;
	struct qp_watch *qp;
	struct spinlock orphan_lock;
	struct orphan orphan;		  /* of a QP, an SRQ, or a CQ's XRC SRQs */
	uint32_t scanned_for;		  /* the last search that came to it */
	uint32_t srq_room;		  /* in its QPs' CQs, when that was last added up */
	int32_t outstanding;		  /* completions that a CQ holds or is owed */
	const struct stack *last_receive; /* of an SRQ */
	struct spinlock arming_lock;
	struct arming arming;
	const void *poller; /* identifies the thread that last took a completion */
};

/* Under process.lock. */
extern struct list watched_qps;

/* For a process that has just attached. Returns -ENOMEM. */
int watches_init(void);
/* These two need process.lock. Without memory, the object stays unwatched. */
void watch_begin(struct object *object, const struct stack *made);
void watch_end_qp(struct qp_watch *watch);

/* Locks the watch of a live QP, or returns NULL. */
struct qp_watch *watch_lock_qp(uint32_t qpn);

static inline struct request *watch_request(const struct qp_watch *watch, uint32_t index)
{
	return ring_entry(&watch->requests, index);
}

#define for_each_request(request, watch, first)                                        \
	for (uint32_t index_ = (first); index_ != (watch)->requests.producer &&        \
					((request) = watch_request(watch, index_), 1); \
	     index_++)

/* Whether the QP has failed or been reset, so that the adapter has let go of its work. */
static inline bool watch_qp_is_idle(const struct qp_watch *watch)
{
	enum ibv_qp_state state = load_relaxed(&qp_transport(watch->qp)->state);

	return state == IBV_QPS_RESET || state == IBV_QPS_ERR || state == IBV_QPS_SQE;
}
