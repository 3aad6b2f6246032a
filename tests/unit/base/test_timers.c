#include "base/timers.h"
#include "support/dice.h"
#include "support/unit.h"

#define TIMERS 50

static struct timer *heap[TIMERS + 1];

TEST(the_heap_agrees_with_a_plain_list)
{
	struct timers timers = { heap, 0 };
	struct timer all[TIMERS] = { 0 }, *due;
	uint64_t deadlines[TIMERS], dice = 1;

	memset(deadlines, 0xff, sizeof(deadlines));
	for (int round = 0; round < 20000; round++) {
		uint32_t index = roll(&dice, TIMERS), action = roll(&dice, 4);
		uint64_t time = roll(&dice, 1000), earliest = NEVER;

		if (action < 2) {
			timer_set(&timers, &all[index], deadlines[index] = time);
		} else if (action == 2) {
			timer_cancel(&timers, &all[index]);
			deadlines[index] = NEVER;
		} else if ((due = timers_take_due(&timers, time))) {
			assert_in_range(deadlines[due - all], 0,
					min_u64(time, timers_next(&timers)));
			deadlines[due - all] = NEVER;
		}
		for_each_row(deadline, deadlines) earliest = min_u64(earliest, *deadline);
		assert_int_equal(timers_next(&timers), earliest);
	}
}

TEST(a_lazy_timer_only_moves_closer)
{
	struct timers timers = { heap, 0 };
	struct timer timer = { 0 };

	timer_no_later_than(&timers, &timer, NEVER);
	assert_int_equal(timers.count, 0);
	timer_no_later_than(&timers, &timer, 20);
	timer_no_later_than(&timers, &timer, 30);
	assert_int_equal(timers_next(&timers), 20);
	timer_no_later_than(&timers, &timer, 10);
	assert_null(timers_take_due(&timers, 9));
	assert_ptr_equal(timers_take_due(&timers, 10), &timer);
}

RUN_TESTS(CASE(the_heap_agrees_with_a_plain_list), CASE(a_lazy_timer_only_moves_closer))
