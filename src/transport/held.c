#include "transport/held.h"

#include <stdlib.h>

#include "base/guard.h"
#include "transport/memory_window.h"
#include "transport/placement.h"
#include "transport/report.h"

#define MOST_STORED (256 * KIB) /* the rest of a longer message lands at once */

struct held_store {
	struct list node;
	uint32_t key, length;
	char *address;
	char bytes[];
};

struct held_completion {
	struct list node;
	uint64_t due;
	struct completion completion;
	bool solicited;
};

struct held *held_begin(struct qp *qp)
{
	struct held *held = qp->held;

	if (held || !(held = calloc(1, sizeof(*held))))
		return held;
	list_init(&held->stores);
	for (enum queue_side side = SEND_SIDE; side < SIDES; side++)
		list_init(&held->sides[side].completions);
	held->waited_end = held->late_end = qp->send_queue.consumer;
	qp->held = held;
	qp->wants |= WANT_REPREDICT;
	return held;
}

void held_end(struct qp *qp)
{
	held_flush(qp);
	free(qp->held);
	qp->held = NULL;
	qp->wants |= WANT_REPREDICT;
}

static struct held_completion *oldest(const struct held *held, enum queue_side side)
{
	return list_first(&held->sides[side].completions, struct held_completion, node);
}

bool held_is_empty(const struct held *held)
{
	return list_empty(&held->stores) && !held_deadline(held);
}

uint64_t held_deadline(const struct held *held)
{
	/* The subtraction turns a timer that is stopped into the latest time there is. */
	uint64_t earliest = min_u64(held->request_due - 1, held->stores_due - 1);

	for (enum queue_side side = SEND_SIDE; side < SIDES; side++)
		if (oldest(held, side))
			earliest = min_u64(earliest, oldest(held, side)->due - 1);
	return earliest + 1;
}

/* A fault must refuse the packet now. These bytes are about to be overwritten in any case. */
static bool is_writable(uint32_t key, const char *address)
{
	void *place = (void *)address;
	char byte;

	return (!pins_any_displaced() || pins_locate(key, address, 1, &place)) &&
	       !guard_copy(&byte, place, 1) && !guard_copy(place, &byte, 1);
}

static int keep_back(struct held *held, uint32_t key, char *address, const char *from,
		     uint32_t length)
{
	struct held_store *store =
		held->stored + length <= MOST_STORED ? malloc(sizeof(*store) + length) : NULL;

	if (!store || !is_writable(key, address) || !is_writable(key, address + length - 1)) {
		free(store);
		return placement_store(key, address, from, length);
	}
	*store = (struct held_store){ .key = key, .length = length, .address = address };
	memcpy(store->bytes, from, length);
	list_append(&held->stores, &store->node);
	held->stored += length;
	held->sides[held->withheld_side].has_stores = true;
	return 0;
}

int held_store(struct qp *qp, uint32_t key, void *address, const void *from, uint32_t length)
{
	struct span bytes = { (uintptr_t)from, (uintptr_t)from + length };
	struct span withheld = span_intersect(bytes, qp->held->withheld);
	size_t start = withheld.start - bytes.start, end = withheld.end - bytes.start;
	char *to = address;

	if (span_is_empty(withheld))
		return placement_store(key, to, from, length);
	if (placement_store(key, to, from, start) ||
	    keep_back(qp->held, key, to + start, (const char *)from + start, end - start))
		return -EFAULT;
	return placement_store(key, to + end, (const char *)from + end, length - end);
}

/* Nothing may land once its key has been withdrawn. */
static void land(struct qp *qp, const struct held_store *store)
{
	struct key_entry *window = memory_window_hold(qp, store->key);
	const struct key_entry *entry = key_find(qp->transport->keys, store->key);

	if (entry && load_relaxed(&entry->valid) && !(load_acquire(&entry->version) & 1) &&
	    (uintptr_t)store->address >= entry->address &&
	    (uintptr_t)store->address + store->length <= entry->address + entry->length)
		placement_store(store->key, store->address, store->bytes, store->length);
	memory_window_let_go(window);
}

void held_land(struct qp *qp)
{
	struct held *held = qp->held;

	list_for_each(store, &held->stores, struct held_store, node) {
		land(qp, store);
		free(store);
	}
	list_init(&held->stores);
	held->stored = held->stores_due = 0;
	held->sides[SEND_SIDE].has_stores = held->sides[RECEIVE_SIDE].has_stores = false;
	held->owes_ack = false;
}

static bool complete_side(struct qp *qp, enum queue_side side, uint64_t until)
{
	bool stored = true;

	list_for_each(late, &qp->held->sides[side].completions, struct held_completion, node) {
		if (late->due > until)
			break;
		list_remove(&late->node);
		stored &= qp_complete_now(qp, side == SEND_SIDE ? qp->send_cq : qp->receive_cq,
					  side == SEND_SIDE ? WANT_SEND_EVENT : WANT_RECEIVE_EVENT,
					  &late->completion, late->solicited);
		free(late);
	}
	return stored;
}

bool held_complete(struct qp *qp, uint64_t until)
{
	bool stored = complete_side(qp, SEND_SIDE, until);

	return complete_side(qp, RECEIVE_SIDE, until) && stored;
}

/* The ACK stays owed, and its timer runs on. */
void held_flush(struct qp *qp)
{
	struct held *held = qp->held;
	uint64_t due = held->stores_due;
	bool owes_ack = held->owes_ack;

	held_land(qp);
	held_complete(qp, NEVER);
	held->owes_ack = owes_ack;
	held->stores_due = owes_ack ? due : 0;
}

/* A completion promises the data, and follows those of earlier requests. 0 is at once. */
static uint64_t completion_due(const struct qp *qp, enum queue_side side)
{
	const struct held *held = qp->held;
	uint64_t delay = held->sides[side].completion_delay;
	uint64_t due = held->sides[side].has_stores ? held->stores_due : 0;

	if (delay && (side == RECEIVE_SIDE || !psn_before(held->late_end, qp->send_queue.consumer)))
		due = max_u64(due, qp->transport->now + delay);
	return oldest(held, side) ? max_u64(due, oldest(held, side)->due) : due;
}

bool held_take_completion(struct qp *qp, enum queue_side side, struct completion completion,
			  bool solicited)
{
	uint64_t due = completion_due(qp, side);
	struct held_completion *late;

	if (completion.status == IBV_WC_SUCCESS && !due)
		return false;
	/* An XRC target's next message may be for another CQ. */
	late = completion.status == IBV_WC_SUCCESS && !qp->service.selects_srq
		       ? malloc(sizeof(*late))
		       : NULL;
	if (!late) {
		held_flush(qp);
		return false;
	}
	*late = (struct held_completion){ .due = due,
					  .completion = completion,
					  .solicited = solicited };
	list_append(&qp->held->sides[side].completions, &late->node);
	qp->wants |= WANT_TIMER;
	return true;
}
