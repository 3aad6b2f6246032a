/*
 * HABIT_SLOTS_RETURN_ON_POLL: a send queue's slot stays taken until the program has polled its
 * request's completion, or a later one.
 *
 * Such a queue's ring has a capacity of 0. Posting then always takes its branch for a full queue,
 * which asks here, so other QPs pay nothing.
 */
#pragma once

#include "base/spinlock.h"
#include "transport/qp.h"

#define HOLDER_BUCKETS 256

struct held_slots {
	const struct qp *qp; /* NULL without the habit */
	uint32_t depth;
	uint32_t returned; /* the send queue's index up to which the slots are back */
	struct held_slots *next;
};

/* The QPs that send to one CQ, by number. */
struct slot_holders {
	struct spinlock lock;
	struct held_slots *buckets[HOLDER_BUCKETS];
};

/* None of these needs process.lock. */
void held_slots_start(struct slot_holders *holders, struct held_slots *held, struct qp *qp);
void held_slots_stop(struct slot_holders *holders, struct held_slots *held);
/* For a send completion that the program has just polled. */
void held_slots_return(struct slot_holders *holders, uint32_t qpn, uint64_t wr_id);
/* For a queue whose requests were dropped without completions. */
void held_slots_return_all(struct slot_holders *holders, struct held_slots *held);
/* Whether the entry at this index may be filled, though the ring says no. Explains a refusal. */
bool held_slots_have_room(const struct held_slots *held, uint32_t index) COLD;
