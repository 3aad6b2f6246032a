#include "base/timers.h"

static void place(struct timers *timers, struct timer *timer, uint32_t position)
{
	timers->heap[position] = timer;
	timer->position = position;
}

/* Moves the hole at `position` to where the timer belongs, and fills it. */
static void settle(struct timers *timers, struct timer *timer, uint32_t position)
{
	struct timer **heap = timers->heap;

	for (; position > 1 && heap[position / 2]->deadline > timer->deadline; position /= 2)
		place(timers, heap[position / 2], position);
	for (uint32_t child; (child = 2 * position) <= timers->count; position = child) {
		if (child < timers->count && heap[child + 1]->deadline < heap[child]->deadline)
			child++;
		if (heap[child]->deadline >= timer->deadline)
			break;
		place(timers, heap[child], position);
	}
	place(timers, timer, position);
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	settle(timers, timer, timer->position ? timer->position : ++timers->count);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
	struct timer *last;

	if (!timer->position)
		return;
	last = timers->heap[timers->count--];
	if (last != timer)
		settle(timers, last, timer->position);
	timer->position = 0;
}

struct timer *timers_take_due(struct timers *timers, uint64_t now)
{
	struct timer *timer;

	if (timers_next(timers) > now)
		return NULL;
	timer = timers->heap[1];
	timer_cancel(timers, timer);
	return timer;
}
