#include "transport/cq.h"

_Static_assert(sizeof(struct completion) % 16 == 0, "the ring has no padding");

static void disarm(struct cq *cq)
{
	store_relaxed(&cq->arming, CQ_UNARMED);
	store_relaxed(&cq->held, 0);
	cq->notified = cq->ring.producer;
}

static void store(struct cq *cq, const struct completion *completion)
{
	uint32_t index = cq->ring.producer;
	struct completion *entry = cq_entry(cq, index);

	/* Field by field, the caller's copy can stay in registers. */
	entry->wr_id = completion->wr_id;
	entry->byte_len = completion->byte_len;
	entry->immediate = completion->immediate;
	entry->qpn = completion->qpn;
	entry->src_qpn = completion->src_qpn;
	entry->status = completion->status;
	entry->opcode = completion->opcode;
	entry->flags = completion->flags;
	entry->service_level = completion->service_level;
	ring_set_producer(&cq->ring, index + 1);
}

/* Returns false if the event is due now. */
static NOINLINE bool hold_event(struct cq *cq)
{
	uint32_t held = cq->held + 1;

	if (held == cq->moderation.count)
		return false;
	if (held == 1)
		store_relaxed(&cq->deadline, cq->clock() + cq->moderation.period);
	store_release(&cq->held, held);
	if (held == 1)
		cq->moderation.on_deadline(cq);
	return true;
}

static enum cq_outcome push(struct cq *cq, const struct completion *completion, bool solicited)
{
	uint32_t index = cq->ring.producer;
	bool urgent = solicited || completion->status != IBV_WC_SUCCESS;

	if (unlikely(!ring_has_room(&cq->ring, index))) {
		if (cq->ignores_overrun && !load_relaxed(&cq->failed))
			return CQ_STORED;
		return exchange(&cq->failed, true) ? CQ_FAILED : CQ_OVERRUN;
	}
	if (unlikely(load_relaxed(&cq->is_unusual))) {
		if (load_relaxed(&cq->failed))
			return CQ_FAILED;
		*cq_timestamp(cq, index) = cq->clock();
	}
	store(cq, completion);
	if (unlikely(urgent))
		cq->urgent = index + 1;
	if (likely(cq->arming < (urgent ? CQ_ARMED_SOLICITED : CQ_ARMED)) ||
	    (unlikely(cq->moderation.period) && hold_event(cq)))
		return CQ_STORED;
	disarm(cq);
	return CQ_NOTIFY;
}

enum cq_outcome cq_push(struct cq *cq, const struct completion *completion, bool solicited)
{
	enum cq_outcome outcome;

	spin_lock(&cq->push_lock);
	outcome = push(cq, completion, solicited);
	spin_unlock(&cq->push_lock);
	return outcome;
}

bool cq_push_quietly(struct cq *cq, const struct completion *completion)
{
	bool quiet;

	spin_lock(&cq->push_lock);
	quiet = !load_relaxed(&cq->is_unusual) && cq->arming != CQ_ARMED &&
		ring_has_room(&cq->ring, cq->ring.producer);
	if (likely(quiet))
		store(cq, completion);
	spin_unlock(&cq->push_lock);
	return quiet;
}

/* Whether the entry before `end` is still in the CQ, and came after the last event. */
static bool is_unannounced(const struct cq *cq, uint32_t end)
{
	uint32_t age = cq->ring.producer - end;

	return age < ring_count(&cq->ring) && age < cq->ring.producer - cq->notified;
}

bool cq_find_unannounced(struct cq *cq, struct completion *newest)
{
	bool found;

	spin_lock(&cq->push_lock);
	found = is_unannounced(cq, cq->ring.producer);
	if (found)
		*newest = *cq_entry(cq, cq->ring.producer - 1);
	spin_unlock(&cq->push_lock);
	return found;
}

void cq_forget_unannounced(struct cq *cq)
{
	spin_lock(&cq->push_lock);
	cq->notified = cq->ring.producer;
	spin_unlock(&cq->push_lock);
}

/* The manual promises no event for what is there already, but mlx5 gives one and UCX needs it. */
bool cq_arm(struct cq *cq, bool solicited_only)
{
	bool due;

	spin_lock(&cq->push_lock);
	due = !cq->ignores_backlog && !cq->held &&
	      is_unannounced(cq, solicited_only ? cq->urgent : cq->ring.producer);
	if (due)
		disarm(cq);
	else if (cq->arming != CQ_ARMED)
		store_relaxed(&cq->arming, solicited_only ? CQ_ARMED_SOLICITED : CQ_ARMED);
	spin_unlock(&cq->push_lock);
	return due;
}

static void move_entry(struct cq *cq, uint32_t to, uint32_t from)
{
	*cq_entry(cq, to) = *cq_entry(cq, from);
	if (cq->has_timestamps)
		*cq_timestamp(cq, to) = *cq_timestamp(cq, from);
}

/* Entries move towards the producer, and a mark between two of them moves with them. */
void cq_purge(struct cq *cq, uint32_t qpn, bool only_failed)
{
	uint32_t notified, urgent, to;

	spin_lock(&cq->poll_lock);
	spin_lock(&cq->push_lock);
	notified = cq->notified;
	urgent = cq->urgent;
	to = cq->ring.producer;
	for (uint32_t end = to; end != cq->ring.consumer; end--) {
		if (end == notified)
			cq->notified = to;
		if (end == urgent)
			cq->urgent = to;
		if (cq_entry(cq, end - 1)->qpn != qpn ||
		    (only_failed && cq_entry(cq, end - 1)->status == IBV_WC_SUCCESS))
			move_entry(cq, --to, end - 1);
	}
	ring_set_consumer(&cq->ring, to);
	spin_unlock(&cq->push_lock);
	spin_unlock(&cq->poll_lock);
}

static bool release_event(struct cq *cq, uint64_t now)
{
	bool due = cq->held && cq->deadline <= now;

	if (due)
		disarm(cq);
	return due;
}

bool cq_moderate(struct cq *cq, struct cq_moderation moderation)
{
	bool due;

	spin_lock(&cq->push_lock);
	cq->moderation = moderation;
	due = release_event(cq, NEVER);
	spin_unlock(&cq->push_lock);
	return due;
}

bool cq_expire(struct cq *cq, uint64_t now)
{
	bool due;

	spin_lock(&cq->push_lock);
	due = release_event(cq, now);
	spin_unlock(&cq->push_lock);
	return due;
}

static void swap_storage(struct cq *cq, struct ring *entries, struct ring *timestamps)
{
	ring_swap_storage(&cq->ring, entries);
	if (!cq->has_timestamps)
		return;
	cq->timestamps.stride = timestamps->stride;
	cq->timestamps.consumer = cq->ring.consumer;
	cq->timestamps.producer = cq->ring.producer;
	ring_swap_storage(&cq->timestamps, timestamps);
}

int cq_set_capacity(struct cq *cq, uint32_t entries)
{
	struct ring spare, timestamps = { 0 };
	int error = ring_init_from(&spare, entries, sizeof(struct completion), cq->allocator);

	if (error ||
	    (cq->has_timestamps && (error = ring_init(&timestamps, entries, sizeof(uint64_t))))) {
		ring_free(&spare);
		return error;
	}
	spin_lock(&cq->poll_lock);
	spin_lock(&cq->push_lock);
	cq->ring.stride = spare.stride;
	if (ring_count(&cq->ring) > entries)
		error = -EINVAL;
	else
		swap_storage(cq, &spare, &timestamps);
	spin_unlock(&cq->push_lock);
	spin_unlock(&cq->poll_lock);
	ring_free(&spare);
	ring_free(&timestamps);
	return error;
}

void cq_free(struct cq *cq)
{
	ring_free(&cq->ring);
	ring_free(&cq->timestamps);
}
