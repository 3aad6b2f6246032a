/* A lock for sections of a few instructions. Zero is unlocked. */
#pragma once

#include <sched.h>

#include "base/util.h"

struct spinlock {
	uint32_t held;
};

static inline void spin_lock(struct spinlock *lock)
{
	while (unlikely(__atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE)))
		for (unsigned int spins = 0; load_relaxed(&lock->held); spins++)
			if (spins < 100)
				cpu_relax();
			else
				sched_yield(); /* the holder may be waiting for this processor */
}

static inline void spin_unlock(struct spinlock *lock)
{
	store_release(&lock->held, 0);
}
