/*
 * A lock for the data path. Taking and releasing it costs one locked instruction, where a pthread
 * mutex costs two and some sixty others. Zero is unlocked.
 */
#pragma once

#include "base/clock.h"
#include "base/races.h"

struct lock {
	uint32_t held;
	uint32_t waiters;
};

/* Returns false if the lock is still held at that time. */
bool lock_take_until(struct lock *lock, uint64_t deadline) COLD;
void lock_wake_waiter(struct lock *lock) COLD;

static inline bool lock_try(struct lock *lock)
{
	if (unlikely(__atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE)))
		return false;
	races_acquire(lock);
	return true;
}

static inline void lock_take(struct lock *lock)
{
	if (unlikely(!lock_try(lock)))
		lock_take_until(lock, NEVER);
}

static inline bool lock_has_waiters(const struct lock *lock)
{
	return unlikely(load_relaxed(&lock->waiters));
}

static inline void lock_release(struct lock *lock)
{
	races_release(lock);
	store_release(&lock->held, 0);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (lock_has_waiters(lock))
		lock_wake_waiter(lock);
}
