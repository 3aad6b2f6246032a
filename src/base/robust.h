/* Locks in shared memory that the kernel releases when their holder dies. */
#pragma once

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
