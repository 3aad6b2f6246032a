/* How a program's polls drive its lanes. */
#include "engine/datapath.h"

#include "engine/lane.h"

/* In polls that found nothing; one that reads a socket counts as WIRE_POLL_WEIGHT of them. */
#define HELP_INTERVAL 128
#define POLLS_DESPITE_ARMING 256
#define YIELD_AFTER 4096
#define WIRE_POLL_WEIGHT 16
#define CLOCK_INTERVAL 64
/* A CQ that is never empty must not keep packets waiting. */
#define BUSY_POLL_INTERVAL 32

#define for_each_lane(lane, process, mask)                                                        \
	for (uint32_t left_ = (mask); left_ && ((lane) = (process)->lanes[__builtin_ctz(left_)]); \
	     left_ &= left_ - 1)

static __thread uint32_t idle_polls __attribute__((tls_model("initial-exec")));

static uint32_t all_lanes(const struct process *process)
{
	return (uint32_t)((1ULL << load_acquire(&process->lane_count)) - 1);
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

static bool drive_lanes(struct cq_object *cq, uint32_t lanes, bool attend, uint32_t *weight)
{
	bool worked = false;
	struct lane *lane;

	for_each_lane(lane, cq->object.context->process, lanes) {
		if (needs_progress(lane, lane_count_poll(lane)))
			worked |= progress_once(lane, &cq->cq, attend);
		if (lane->link.udp.socket >= 0)
			*weight = WIRE_POLL_WEIGHT;
	}
	return worked;
}

/* A program that is far behind with its completions will poll again, though it is busy. */
static void poll_busy_cq(struct cq_object *cq, uint32_t waiting)
{
	bool attend = waiting >= DEEP_PIPELINE && !load_relaxed(&cq->armed);
	uint32_t polls = load_relaxed(&cq->polls) + 1, weight;
	struct lane *home = load_acquire(&cq->home);

	store_relaxed(&cq->polls, polls);
	if (polls % BUSY_POLL_INTERVAL == 0 || (attend && home && !load_relaxed(&home->attended))) {
		drive_lanes(cq, load_acquire(&cq->lanes), attend, &weight);
		idle_polls = 0;
	}
}

bool datapath_poll(struct cq_object *cq)
{
	uint32_t lanes = load_acquire(&cq->lanes), waiting = ring_count(&cq->cq.ring), weight = 1;
	/* A program that has armed the CQ is taking a last look before it sleeps. */
	bool attend = !load_relaxed(&cq->armed) || idle_polls >= POLLS_DESPITE_ARMING;

	if (waiting) {
		poll_busy_cq(cq, waiting);
		return true;
	}
	if (drive_lanes(cq, lanes, attend, &weight))
		idle_polls = 0;
	else
		note_idle_poll(cq->object.context->process, lanes, weight);
	return ring_count(&cq->cq.ring);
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
