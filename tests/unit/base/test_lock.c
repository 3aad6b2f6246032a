#include <pthread.h>
#include <sched.h>

#include "base/lock.h"
#include "support/unit.h"

#define THREADS 4
#define ROUNDS 20000

static struct lock lock;
static volatile uint64_t total;

static void *add_up(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t seen;

		lock_take(&lock);
		seen = total;
		if (i % 1000 == 0) /* so that the others must sleep, even on one processor */
			sched_yield();
		total = seen + 1;
		lock_release(&lock);
	}
	return NULL;
}

TEST(contending_threads_exclude_each_other_and_all_finish)
{
	pthread_t threads[THREADS];

	lock_take(&lock);
	for_each_row(thread, threads)
		assert_int_equal(pthread_create(thread, NULL, add_up, NULL), 0);
	while (load_relaxed(&lock.waiters) < THREADS)
		sched_yield();
	assert_true(lock_has_waiters(&lock));
	assert_int_equal(total, 0);
	lock_release(&lock);
	for_each_row(thread, threads) pthread_join(*thread, NULL);
	assert_int_equal(total, THREADS * ROUNDS);
	assert_false(lock_has_waiters(&lock));
}

TEST(a_wait_ends_at_its_deadline_and_leaves_no_trace)
{
	uint64_t deadline = clock_now() + 15 * MILLISECOND;

	assert_true(lock_try(&lock));
	assert_false(lock_try(&lock));
	assert_false(lock_take_until(&lock, deadline));
	assert_true(clock_now() >= deadline);
	assert_false(lock_has_waiters(&lock));
	lock_release(&lock);
	assert_true(lock_take_until(&lock, deadline));
	lock_release(&lock);
}

RUN_TESTS(CASE(contending_threads_exclude_each_other_and_all_finish),
	  CASE(a_wait_ends_at_its_deadline_and_leaves_no_trace))
