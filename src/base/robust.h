/* Locks in shared memory that the kernel releases when their holder dies. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include "base/util.h"

static inline void robust_init(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attr);
	pthread_mutexattr_destroy(&attr);
}

/* Returns whether the last holder died, and so may have left its work half done. */
static inline bool robust_lock(pthread_mutex_t *mutex)
{
	if (likely(pthread_mutex_lock(mutex) != EOWNERDEAD))
		return false;
	pthread_mutex_consistent(mutex);
	return true;
}

/* The kernel marks the lock when its holder ends, which exec does before the memory changes. */
static inline bool robust_owner_died(const pthread_mutex_t *mutex)
{
	return load_relaxed((const uint32_t *)mutex) & FUTEX_OWNER_DIED;
}

static inline bool robust_is_held(const pthread_mutex_t *mutex)
{
	return load_relaxed((const uint32_t *)mutex) & FUTEX_TID_MASK && !robust_owner_died(mutex);
}
