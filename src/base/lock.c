#include "base/lock.h"

#include <linux/futex.h>

#include "base/fd.h"

#define SPINS 100
/* lock_release() has no fence and could in theory miss a new waiter, so no sleep is endless. */
#define LONGEST_SLEEP (10 * MILLISECOND)

static bool spin_for(struct lock *lock)
{
	for (int spins = 0; spins < SPINS; spins++) {
		if (!load_relaxed(&lock->held) && lock_try(lock))
			return true;
		cpu_relax();
	}
	return false;
}

bool lock_take_until(struct lock *lock, uint64_t deadline)
{
	struct timespec sleep = timespec_from(LONGEST_SLEEP);
	bool taken;

	fetch_add(&lock->waiters, 1);
	while (!(taken = spin_for(lock)) && clock_now() < deadline)
		raw_syscall(SYS_futex, &lock->held, FUTEX_WAIT_PRIVATE, 1, &sleep);
	fetch_add(&lock->waiters, -1);
	return taken;
}

void lock_wake_waiter(struct lock *lock)
{
	raw_syscall(SYS_futex, &lock->held, FUTEX_WAKE_PRIVATE, 1);
}
