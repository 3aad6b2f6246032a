#include "engine/datapath.h"

#include "base/fd.h"
#include "engine/lane.h"

/* In polls that found nothing; one that reads a socket counts as WIRE_POLL_WEIGHT of them. */
#define HELP_INTERVAL 128
#define POLLS_DESPITE_ARMING 256
#define YIELD_AFTER 4096
#define WIRE_POLL_WEIGHT 16
#define CLOCK_INTERVAL 64
/* A CQ that is never empty must not keep packets waiting. */
#define BUSY_POLL_INTERVAL 32
#define DEEP_PIPELINE 16
#define DOORBELL_BATCH 32
#define STREAM_DEPTH 64 /* unfinished requests on a lane */

#define for_each_lane(lane, process, mask)                                                        \
	for (uint32_t left_ = (mask); left_ && ((lane) = (process)->lanes[__builtin_ctz(left_)]); \
	     left_ &= left_ - 1)

static __thread uint32_t idle_polls __attribute__((tls_model("initial-exec")));

static uint32_t all_lanes(const struct process *process)
{
	return (uint32_t)((1ULL << load_acquire(&process->lane_count)) - 1);
}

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
		store_relaxed(&lane->polls, load_relaxed(&lane->polls) + 1);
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

static bool progress_once(struct lane *lane, const struct cq *polled, bool attend)
{
	bool worked;

	if (!lane_trylock(lane))
		return false;
	if (unlikely(attend && !lane->attended))
		lane_attend(lane);
	if (load_relaxed(&lane->polls) % CLOCK_INTERVAL)
		lane_glance_at_clock(lane);
	else
		lane->transport.now = clock_now();
	worked = lane_progress(lane, polled);
	lane_leave(lane, worked || attend);
	return worked;
}

/* Without a socket, finding nothing to do takes no lock and seldom the clock. */
static bool needs_progress(struct lane *lane, uint32_t polls)
{
	return lane->link.udp.socket >= 0 || link_inbox_waiting(&lane->link) ||
	       polls % CLOCK_INTERVAL == 0 || !load_relaxed(&lane->attended) ||
	       load_relaxed(&lane->backlogged);
}

/* A program may poll one CQ for something that must first happen on another lane. */
static void help_other_lanes(struct process *process, uint32_t own)
{
	struct lane *lane;

	for_each_lane(lane, process, all_lanes(process) & ~own) {
		uint32_t polls = load_relaxed(&lane->polls);

		if (load_relaxed(&lane->attended) &&
		    exchange(&lane->polls_when_helped, polls) == polls)
			progress_once(lane, NULL, false);
	}
}

static void note_idle_poll(struct process *process, uint32_t lanes, uint32_t weight)
{
	uint32_t before = idle_polls;

	idle_polls += weight;
	if (likely(before / HELP_INTERVAL == idle_polls / HELP_INTERVAL))
		return;
	help_other_lanes(process, lanes);
	/* Whoever the program is waiting for may need this very processor. */
	if (idle_polls >= YIELD_AFTER)
		sched_yield();
}

bool datapath_poll(struct cq_object *cq)
{
	struct process *process = cq->object.context->process;
	uint32_t lanes = load_acquire(&cq->lanes), weight = 1;
	uint32_t waiting = ring_count(&cq->cq.ring);
	bool empty = !waiting, worked = false, attend;
	struct lane *lane;

	if (!empty && waiting < DEEP_PIPELINE) {
		store_relaxed(&cq->polls, load_relaxed(&cq->polls) + 1);
		if (load_relaxed(&cq->polls) % BUSY_POLL_INTERVAL)
			return true;
	}
	/*
	 * A program that finds nothing will poll again, and so will one that is far behind. One
	 * that has armed the CQ is taking a last look before it sleeps.
	 */
	attend = (empty || waiting >= DEEP_PIPELINE) &&
		 (!load_relaxed(&cq->armed) || idle_polls >= POLLS_DESPITE_ARMING);
	for_each_lane(lane, process, lanes) {
		uint32_t polls = load_relaxed(&lane->polls) + 1;

		store_relaxed(&lane->polls, polls);
		if (needs_progress(lane, polls))
			worked |= progress_once(lane, &cq->cq, attend);
		if (lane->link.udp.socket >= 0)
			weight = WIRE_POLL_WEIGHT;
	}
	if (worked || !empty)
		idle_polls = 0;
	else
		note_idle_poll(process, lanes, weight);
	return !empty || ring_count(&cq->cq.ring);
}

static void release_lanes(struct process *process, uint32_t lanes)
{
	struct lane *lane;

	idle_polls = 0;
	for_each_lane(lane, process, lanes) {
		if (!load_relaxed(&lane->attended))
			continue;
		lane_lock(lane);
		lane_release(lane);
		lane_unlock(lane);
	}
}

/*
 * With nothing of its own outstanding, a program that peers write to may now watch its memory, and
 * one with an armed CQ may sleep. Neither would poll again before the next packet.
 */
void datapath_polled(struct cq_object *cq)
{
	struct lane *lane = load_acquire(&cq->home);

	if (!lane || !load_relaxed(&lane->attended) || load_relaxed(&lane->transport.sends_pending))
		return;
	if (!load_relaxed(&lane->armed_cqs) && !load_relaxed(&lane->transport.memory_written))
		return;
	store_relaxed(&lane->transport.memory_written, false);
	release_lanes(lane->process, load_acquire(&cq->lanes));
}

void datapath_arm(struct cq_object *cq, bool solicited_only)
{
	cq_note_armed(cq, true);
	cq_arm(&cq->cq, solicited_only);
	release_lanes(cq->object.context->process, load_acquire(&cq->lanes));
}

void datapath_about_to_block(struct process *process)
{
	release_lanes(process, all_lanes(process));
}
