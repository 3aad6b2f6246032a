/* Completion queues. QPs of several lanes may share one, so each has its own locks. */
#pragma once

#include <infiniband/verbs.h>

#include "base/clock.h"
#include "base/spinlock.h"
#include "transport/ring.h"

struct completion {
	uint64_t wr_id;
	uint32_t byte_len;
	uint32_t immediate; /* in network order, or the key that was invalidated */
	uint32_t qpn, src_qpn;
	uint8_t status; /* enum ibv_wc_status */
	uint8_t opcode; /* enum ibv_wc_opcode */
	uint8_t flags;	/* enum ibv_wc_flags */
	uint8_t service_level;
};

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED
};

struct cq;

struct cq_moderation {
	uint64_t period; /* the longest that an event waits; 0 if it never does */
	uint32_t count;	 /* completions that end the wait; 0 for no limit */
	void (*on_deadline)(struct cq *cq); /* cq_deadline() has come nearer; runs under a lock */
};

struct cq {
	struct ring ring;
	/* Two, since a program may post, and so cause a completion, in the middle of a poll. */
	struct spinlock push_lock, poll_lock;
	enum cq_arming arming;
	/* The producer's index at the last event, and after the last solicited or failed entry. */
	uint32_t notified, urgent;
	bool ignores_overrun;
	bool ignores_backlog; /* arming gives no event for what is there already */
	union {
		struct {
			bool failed, has_timestamps;
		};
		uint16_t is_unusual; /* so that one test covers both */
	};

	const struct ring_allocator *allocator; /* or NULL */
	uint64_t (*clock)(void);		/* for timestamps and moderation */
	struct ring timestamps;			/* under the same indexes as the entries */
	struct cq_moderation moderation;
	uint32_t held;	   /* completions whose event waits */
	uint64_t deadline; /* of that event */
};

enum cq_outcome {
	CQ_STORED,
	CQ_NOTIFY,  /* stored, and the program asked to hear of it */
	CQ_OVERRUN, /* lost, and the CQ has failed by it */
	CQ_FAILED,  /* lost to an earlier failure */
};

enum cq_outcome cq_push(struct cq *cq, const struct completion *completion, bool solicited);
/* Does nothing, and returns false, if the CQ is full or unusual, or would give an event. */
bool cq_push_quietly(struct cq *cq, const struct completion *completion);
/* Returns true if an event is due at once, for completions that no event has announced. */
bool cq_arm(struct cq *cq, bool solicited_only);
/* Gives the newest of those. After the second call, arming gives no event for any of them. */
bool cq_find_unannounced(struct cq *cq, struct completion *newest);
void cq_forget_unannounced(struct cq *cq);
/* Removes the QP's completions, or only those that failed. The others keep their order. */
void cq_purge(struct cq *cq, uint32_t qpn, bool only_failed);
/* Returns -ENOMEM, or -EINVAL if the CQ holds more than that. */
int cq_set_capacity(struct cq *cq, uint32_t entries);
void cq_free(struct cq *cq);

/* These two return true if an event that was waiting is due. */
bool cq_moderate(struct cq *cq, struct cq_moderation moderation);
bool cq_expire(struct cq *cq, uint64_t now);

static inline uint64_t cq_deadline(const struct cq *cq)
{
	return load_acquire(&cq->held) ? load_relaxed(&cq->deadline) : NEVER;
}

static inline uint64_t *cq_timestamp(const struct cq *cq, uint32_t index)
{
	return ring_entry(&cq->timestamps, index);
}

static inline bool cq_is_armed(const struct cq *cq)
{
	return load_relaxed(&cq->arming) != CQ_UNARMED;
}

static inline struct completion *cq_entry(const struct cq *cq, uint32_t index)
{
	return (struct completion *)cq->ring.entries + (index & cq->ring.mask);
}
