/* Entering and leaving a lane. */
#include "base/fd.h"
#include "engine/lane.h"

#define EXIT_PATIENCE (50 * MILLISECOND)

__thread unsigned int locks_held;

void lane_acquire(struct lane *lane)
{
	note_locking();
	if (likely(!pthread_mutex_trylock(&lane->lock)))
		return;
	fetch_add(&lane->waiters, 1);
	pthread_mutex_lock(&lane->lock);
	fetch_add(&lane->waiters, -1);
}

void lane_lock(struct lane *lane)
{
	lane_acquire(lane);
	lane->transport.now = clock_now();
}

/* Shared memory without faults times nothing finer than an ACK timeout, so a cheap clock does. */
void lane_glance_at_clock(struct lane *lane)
{
	if (lane->link.udp.socket >= 0 || load_relaxed(lane->transport.intercepting))
		lane->transport.now = clock_now();
	else
		lane->transport.now =
			max_u64(lane->transport.now, clock_read(CLOCK_MONOTONIC_COARSE));
}

void lane_leave(struct lane *lane, bool active)
{
	bool wake = lane->dormant && active;

	store_relaxed(&lane->activity, lane->activity + active);
	lane->dormant &= !wake;
	pthread_mutex_unlock(&lane->lock);
	note_unlocked();
	if (unlikely(wake))
		eventfd_signal(lane->process->wake_fd);
}

void lane_unlock(struct lane *lane)
{
	lane_transmit(lane);
	lane_leave(lane, true);
}

void lane_flush_for_exit(struct lane *lane)
{
	/* A signal handler may exit while its own thread holds the lock, so this does not wait
	 * long. */
	struct timespec limit = timespec_from(clock_read(CLOCK_REALTIME) + EXIT_PATIENCE);
	int busy;

	fetch_add(&lane->waiters, 1);
	busy = pthread_mutex_timedlock(&lane->lock, &limit);
	fetch_add(&lane->waiters, -1);
	if (busy)
		return;
	lane->transport.now = clock_now();
	lane_transmit(lane);
	/* What a fault holds back is on the path already, and would outlive its sender. */
	for (uint64_t end = lane->transport.now + EXIT_PATIENCE;
	     link_deadline(&lane->link) < end;) {
		clock_sleep(link_deadline(&lane->link) -
			    min_u64(link_deadline(&lane->link), clock_now()));
		lane->transport.now = clock_now();
		link_expire(&lane->link);
		link_flush(&lane->link);
	}
	pthread_mutex_unlock(&lane->lock);
}
