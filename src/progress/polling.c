#include "progress/polling.h"

#include "link/inbox.h"
#include "link/predicted.h"
#include "progress/arm_race.h"
#include "progress/locking.h"
#include "progress/predicted.h"
#include "progress/progress.h"
#include "progress/settle.h"

/* In polls that found nothing; one that reads a socket counts as WIRE_POLL_WEIGHT of them. */
#define HELP_INTERVAL 128
#define POLLS_DESPITE_ARMING 256
#define YIELD_AFTER 4096
#define WIRE_POLL_WEIGHT 16
/* A CQ that is never empty must not keep packets waiting. */
#define BUSY_POLL_INTERVAL 32

static THREAD_LOCAL uint32_t idle_polls;

static uint32_t all_lanes(const struct engine *engine)
{
	return (uint32_t)((1ULL << engine_lane_count(engine)) - 1);
}

/* A program that has armed the CQ is taking a last look before it sleeps. */
static bool will_poll_again(const struct lane_cq *cq)
{
	uint32_t waiting = ring_count(&cq->cq.ring);

	/* One that is far behind with its completions will be back, though it is busy. */
	if (waiting)
		return waiting >= DEEP_PIPELINE && !load_relaxed(&cq->armed);
	return !load_relaxed(&cq->armed) || idle_polls >= POLLS_DESPITE_ARMING;
}

static NOINLINE HOT bool progress_once(struct lane *lane, const struct lane_cq *polled)
{
	bool worked;

	if (unlikely(!lane_try_acquire(lane)))
		return false;
	if (unlikely(!lane_is_polled(lane)) && polled && will_poll_again(polled))
		lane_drive(lane, PROGRAM_POLLS);
	lane_prepare(lane);
	if (unlikely(load_relaxed(&lane->polls) % CLOCK_INTERVAL == 0))
		lane_read_clock(lane);
	worked = lane_progress(lane, polled ? &polled->cq : NULL);
	if (unlikely(!lane_is_polled(lane)) && worked)
		lane_count_use(lane);
	lane_unlock(lane);
	return worked;
}

enum outcome {
	FOUND_NOTHING,
	FOUND_ONE_FRAME,
	FOUND_MORE,
};

static enum outcome progress_fully(struct lane *lane, const struct lane_cq *cq)
{
	return progress_once(lane, cq) ? FOUND_MORE : FOUND_NOTHING;
}

static enum outcome progress_as_predicted(struct lane *lane, const struct lane_cq *cq,
					  struct inlet *inlet)
{
	uint32_t frames = 0;

	if (unlikely(!lane_try_acquire(lane)))
		return FOUND_NOTHING;
	if (likely(lane_is_polled(lane)) && !link_is_stale(&lane->link))
		frames = lane_receive_predicted(lane, inlet);
	lane_unlock(lane);
	if (unlikely(!frames))
		return progress_fully(lane, cq);
	return frames == 1 ? FOUND_ONE_FRAME : FOUND_MORE;
}

/* Without a socket, finding nothing to do takes no lock and seldom the clock. */
static enum outcome drive_lane(struct lane *lane, const struct lane_cq *cq)
{
	struct inlet *inlet;

	if (unlikely(lane_count_poll(lane) % CLOCK_INTERVAL == 0 || link_has_socket(&lane->link) ||
		     load_relaxed(&lane->backlogged)))
		return progress_fully(lane, cq);
	inlet = inbox_find_waiting(&lane->link, NULL);
	if (inlet)
		return progress_as_predicted(lane, cq, inlet);
	return unlikely(!lane_is_polled(lane) || inbox_has_new_senders(&lane->link))
		       ? progress_fully(lane, cq)
		       : FOUND_NOTHING;
}

/* A program may poll one CQ for something that must first happen on another lane. */
static NOINLINE void help_other_lanes(struct engine *engine, uint32_t own)
{
	struct lane *lane;

	for_each_lane(lane, engine, all_lanes(engine) & ~own) {
		uint32_t polls = load_relaxed(&lane->polls);

		if (lane_is_polled(lane) && exchange(&lane->polls_when_helped, polls) == polls)
			progress_once(lane, NULL);
	}
	/* Whoever the program is waiting for may need this very processor. */
	if (idle_polls >= YIELD_AFTER)
		sched_yield();
}

static void note_idle_poll(const struct lane_cq *cq)
{
	const struct lane *home = load_acquire(&cq->home);
	uint32_t before = idle_polls;

	idle_polls += home && link_has_socket(&home->link) ? WIRE_POLL_WEIGHT : 1;
	if (unlikely(before / HELP_INTERVAL != idle_polls / HELP_INTERVAL))
		help_other_lanes(cq->engine, load_acquire(&cq->lanes));
}

static NOINLINE HOT bool drive_each_lane(struct lane_cq *cq, uint32_t lanes)
{
	bool worked = false;
	struct lane *lane;

	for_each_lane(lane, cq->engine, lanes)
		worked |= drive_lane(lane, cq) != FOUND_NOTHING;
	return worked;
}

static void drive_all_lanes(struct lane_cq *cq)
{
	drive_each_lane(cq, load_acquire(&cq->lanes));
	idle_polls = 0;
}

static bool drive_lanes(struct lane_cq *cq)
{
	struct lane *home = load_acquire(&cq->home);
	enum outcome outcome = likely(home) ? drive_lane(home, cq) : FOUND_NOTHING;
	uint32_t others;

	/* Return a lone message at once. Each full round of the home still drives the others. */
	if (outcome == FOUND_ONE_FRAME)
		return true;
	others = home ? load_acquire(&cq->lanes) & ~(1U << home->index) : 0;
	return (others && drive_each_lane(cq, others)) || outcome != FOUND_NOTHING;
}

static bool busy_cq_needs_progress(struct lane_cq *cq)
{
	uint32_t polls = load_relaxed(&cq->polls) + 1;
	const struct lane *home = load_acquire(&cq->home);

	store_relaxed(&cq->polls, polls);
	return polls % BUSY_POLL_INTERVAL == 0 ||
	       (home && unlikely(!lane_is_polled(home)) && will_poll_again(cq));
}

bool polling_begin(struct lane_cq *cq)
{
	if (ring_count(&cq->cq.ring)) {
		if (unlikely(busy_cq_needs_progress(cq)))
			drive_all_lanes(cq);
		return true;
	}
	if (drive_lanes(cq))
		idle_polls = 0;
	else
		note_idle_poll(cq);
	return ring_count(&cq->cq.ring);
}

static NOINLINE void hand_to_thread(struct engine *engine, uint32_t lanes)
{
	struct lane *lane;

	idle_polls = 0;
	for_each_lane(lane, engine, lanes) {
		if (!lane_is_polled(lane))
			continue;
		lane_lock(lane);
		lane_hand_to_thread(lane);
		lane_count_use(lane);
		lane_unlock(lane);
	}
}

/*
 * With nothing of its own outstanding, a program that peers write to may now watch its memory, and
 * one with an armed CQ may sleep. Neither would poll again before the next packet.
 */
void polling_end(struct lane_cq *cq)
{
	struct lane *lane = load_acquire(&cq->home);

	if (likely(!load_relaxed(&lane->armed_cqs) &&
		   !load_relaxed(&lane->transport.memory_written)) ||
	    !lane_is_polled(lane) || load_relaxed(&lane->transport.sends_pending))
		return;
	store_relaxed(&lane->transport.memory_written, false);
	hand_to_thread(cq->engine, load_acquire(&cq->lanes));
}

void polling_arm(struct lane_cq *cq, bool solicited_only)
{
	if (unlikely(load_relaxed(&cq->engine->client->state->intercepting)))
		arm_race_offer(cq);
	cq_note_armed(cq, true);
	if (cq_arm(&cq->cq, solicited_only))
		cq_notify(cq);
	hand_to_thread(cq->engine, load_acquire(&cq->lanes));
}

void polling_about_to_block(struct engine *engine)
{
	hand_to_thread(engine, all_lanes(engine));
}

void polling_catch_up(struct lane_cq *cq)
{
	drive_each_lane(cq, load_acquire(&cq->lanes));
}
