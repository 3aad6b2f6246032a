/* A binary heap of deadlines, in storage that the caller provides. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* A zeroed timer is not running. */
struct timer {
	uint64_t deadline;
	uint32_t position; /* in the heap, from 1 */
};

struct timers {
	struct timer **heap; /* room for one more than the number of timers */
	uint32_t count;
};

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline);
void timer_cancel(struct timers *timers, struct timer *timer);
/* Stops and returns a timer that is due, or NULL. */
struct timer *timers_take_due(struct timers *timers, uint64_t now);

/* Needs a timer that is running. */
static inline struct timer *timers_first(const struct timers *timers)
{
	return timers->heap[1];
}

static inline uint64_t timers_next(const struct timers *timers)
{
	return timers->count ? timers->heap[1]->deadline : NEVER;
}

/* Cheap for a deadline that keeps moving away: the timer fires early, and its owner looks again. */
static inline void timer_no_later_than(struct timers *timers, struct timer *timer,
				       uint64_t deadline)
{
	if (deadline != NEVER && (!timer->position || deadline < timer->deadline))
		timer_set(timers, timer, deadline);
}
