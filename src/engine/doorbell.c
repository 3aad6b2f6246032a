/* What follows when a program posts work requests. */
#include "engine/datapath.h"
#include "engine/lane.h"

#define DOORBELL_BATCH 32
#define STREAM_DEPTH 64 /* unfinished requests on a lane */

static bool is_batch_full(const struct qp_object *object)
{
	const struct ring *queue = &object->qp.send_queue;

	return ((ring_producer(queue) - load_relaxed(&object->batch_start)) & queue->mask) >=
	       DOORBELL_BATCH;
}

/*
 * Behind a deep pipeline of a program that polls, a request loses nothing by waiting for the next
 * few, or for the next poll. Together they take one send, or one run over the ring's cache lines.
 */
static bool can_wait_for_company(const struct qp_object *object)
{
	const struct qp *qp = &object->qp;

	return object->lane->attended && qp->state == IBV_QPS_RTS && !object->postponed &&
	       ((qp->requester.sending - qp->requester.head) & qp->send_queue.mask) >=
		       DEEP_PIPELINE;
}

/* Takes no lock. Whoever runs or fails the QP reads its queue afterwards, so one of us acts. */
static bool joins_batch(const struct qp_object *object)
{
	if (!load_relaxed(&object->postponed))
		return false;
	full_fence();
	return load_relaxed(&object->postponed) && load_relaxed(&object->qp.state) == IBV_QPS_RTS &&
	       !is_batch_full(object);
}

/* Some programs post many times for each poll, and what arrives for them must not pile up. */
static void stand_in_for_poll(struct qp_object *object)
{
	struct lane *lane = object->lane;

	if (lane->attended && lane->transport.sends_pending >= STREAM_DEPTH) {
		lane_count_poll(lane);
		lane_progress(lane, NULL);
	} else if (!lane->attended && unlikely(object->streak)) { /* it trades direct copies */
		lane_transmit(lane);
		link_poll_inbox(&lane->link);
	}
}

static NOINLINE int ring_doorbell(struct qp_object *object)
{
	struct lane *lane = object->lane;
	int error;

	lane_acquire(lane);
	if (can_wait_for_company(object)) {
		store_relaxed(&object->batch_start, ring_producer(&object->qp.send_queue) - 1);
		lane_postpone(object);
		lane_leave(lane, false);
		return 0;
	}
	lane_glance_at_clock(lane);
	error = qp_doorbell(&object->qp);
	lane_settle(object);
	stand_in_for_poll(object);
	lane_unlock(lane);
	if (unlikely(error))
		log_warn("QP 0x%x cannot send before it is in RTS; connect it first",
			 object->qp.qpn);
	return error;
}

int datapath_doorbell(struct qp_object *object)
{
	return joins_batch(object) ? 0 : ring_doorbell(object);
}

void datapath_receives_posted(struct qp_object *object)
{
	/* Whoever fails the QP reads the queue afterwards, so one of us flushes the requests. */
	full_fence();
	if (likely(load_relaxed(&object->qp.state) != IBV_QPS_ERR))
		return;
	lane_lock(object->lane);
	if (object->qp.state == IBV_QPS_ERR)
		qp_flush_receives(&object->qp);
	lane_unlock(object->lane);
}
