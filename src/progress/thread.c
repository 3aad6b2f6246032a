#include "progress/thread.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/robust.h"
#include "link/inbox.h"
#include "link/outlet.h"
#include "progress/locking.h"
#include "progress/moderation.h"
#include "progress/progress.h"
#include "progress/settle.h"

/* While the program uses a lane, the thread looks this often whether it has stopped. */
#define NAP MILLISECOND
/* For an idle program, staying awake this long after a packet saves the next one a wake-up. */
#define LINGER (50 * MICROSECOND)
#define STREAM_LAG 400 /* nanoseconds */
#define SWEEP_INTERVAL (500 * MILLISECOND)
#define CHECK_INTERVAL (100 * MILLISECOND) /* for a new daemon, or for the program's end */

struct thread {
	struct engine *engine;
	uint32_t lanes; /* that it knows of */
	uint64_t changes;
	uint64_t last_look, last_work, next_sweep;
	uint64_t next_daemon_check;
	uint32_t route_generation;
	bool program_active, woken;
	int control;
};

static bool main_thread_left;

void thread_forget(void)
{
	main_thread_left = false;
}

void thread_end_with_program(void)
{
	store_release(&main_thread_left, true);
}

/* The directory has two links, and one for each thread. A main thread that left still counts. */
static bool is_last_thread(void)
{
	struct stat tasks;

	return load_acquire(&main_thread_left) && !stat("/proc/self/task", &tasks) &&
	       tasks.st_nlink <= 2 + 2;
}

/* A short slice lets the scheduler put the thread ahead of a program that spins. */
static void ask_for_short_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = { 0 };

	if (raw_syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime = 100 * MICROSECOND;
	raw_syscall(SYS_sched_setattr, 0, &attr, 0);
}

/*
 * A program that polls now and then, with naps in between, looks at the clock too seldom to keep
 * its timers. One that has stopped loses the lane. If the lock is taken, the program is at work.
 */
static void check_poller(struct lane *lane, uint32_t new_polls)
{
	if (new_polls >= CLOCK_INTERVAL || !lane_is_polled(lane) || !lane_try_acquire(lane))
		return;
	lane_prepare(lane);
	lane_read_clock(lane);
	if (!new_polls)
		lane_hand_to_thread(lane);
	else if (lane_deadline(lane) <= lane->transport.now)
		lane_progress_out_of_line(lane);
	lane_unlock(lane);
}

static void look_at_program(struct thread *thread, uint64_t now)
{
	thread->last_look = now;
	thread->program_active = false;
	for (uint32_t i = 0; i < thread->lanes; i++) {
		struct lane *lane = thread->engine->lanes[i];
		uint32_t polls = load_relaxed(&lane->polls), uses = load_relaxed(&lane->uses);

		thread->program_active |= uses != lane->uses_seen || polls != lane->polls_seen;
		check_poller(lane, polls - lane->polls_seen);
		lane->polls_seen = polls;
		lane->uses_seen = uses;
	}
}

/* Reading right behind a sender of small messages would take away each line as it writes it. */
static void fall_behind(void)
{
	for (uint64_t until = clock_now() + STREAM_LAG; clock_now() < until;)
		cpu_relax();
}

static bool serve_lanes(struct thread *thread)
{
	bool worked = false, chasing = false;

	for (uint32_t i = 0; i < thread->lanes; i++) {
		struct lane *lane = thread->engine->lanes[i];

		if (lane_is_polled(lane))
			continue;
		while (lock_has_waiters(&lane->lock))
			sched_yield();
		lane_lock(lane);
		if (thread->woken && inbox_waiting(&lane->link))
			lane_drive(lane, THREAD_WAKES);
		worked |= lane_progress_out_of_line(lane);
		chasing |= lane->last_pass > 1 && !lane->backlogged && !inbox_waiting(&lane->link);
		lane_unlock(lane);
	}
	thread->woken = false;
	if (chasing)
		fall_behind();
	return worked;
}

static void sweep(struct thread *thread, uint64_t now)
{
	bool again = thread->program_active;

	for (uint32_t i = 0; i < thread->lanes; i++) {
		lane_lock(thread->engine->lanes[i]);
		again |= outlets_sweep(&thread->engine->lanes[i]->link);
		peer_lookup_hang_up(&thread->engine->lanes[i]->lookup);
		lane_unlock(thread->engine->lanes[i]);
	}
	thread->next_sweep = again ? now + SWEEP_INTERVAL : NEVER;
}

/* Asks senders to wake us. Returns when the lane next needs us regardless. */
static uint64_t leave_lane(struct thread *thread, struct lane *lane, uint64_t now)
{
	uint64_t next_look = thread->last_look + NAP, deadline = next_look;

	if (lane_is_polled(lane))
		return deadline;
	lane_lock(lane);
	if (!lane_is_polled(lane)) {
		bool idle = !thread->program_active && lane->uses == lane->uses_seen;

		lane_drive(lane, idle ? THREAD_SLEEPS : THREAD_NAPS);
		deadline = min_u64(lane_deadline(lane), idle ? NEVER : next_look);
		/* A reader tells us of room in its ring, but not if it has died or stopped. */
		if (lane->backlogged)
			deadline = min_u64(deadline, now + NAP);
		if (inbox_waiting(&lane->link))
			deadline = now;
	}
	lane_unlock(lane);
	return deadline;
}

/* Rises with each port event, fatal error and new rule. */
static uint64_t count_changes(const struct client *client)
{
	const struct state *state = client->state;
	uint64_t count = load_acquire(&state->last_fault_id);

	for_each_host_device(device, state, client->host)
		count += (uint64_t)load_acquire(&device->port_event_count) +
			 load_acquire(&device->fatal_count);
	return count;
}

static void wait_for_work(struct thread *thread, uint64_t now)
{
	struct engine *engine = thread->engine;
	struct pollfd fds[] = { { engine->client->wake_fd, POLLIN, 0 },
				{ engine->epoll_fd, POLLIN, 0 },
				{ thread->control, POLLRDHUP, 0 } };
	uint64_t deadline = min_u64(thread->next_sweep, moderation_expire(engine, now)), count;
	struct timespec timeout;

	if ((thread->control < 0 && !client_devices_are_gone(engine->client)) ||
	    load_acquire(&main_thread_left) || load_acquire(&engine->watchdog))
		deadline = min_u64(deadline, now + CHECK_INTERVAL);
	if (thread->changes != count_changes(engine->client))
		deadline = min_u64(deadline, now + NAP);
	for (uint32_t i = 0; i < thread->lanes; i++)
		deadline = min_u64(deadline, leave_lane(thread, engine->lanes[i], now));
	timeout = timespec_from(deadline - min_u64(deadline, now));
	raw_syscall(SYS_ppoll, fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &timeout, NULL, 0);
	thread->woken = fds[0].revents;
	if (thread->woken)
		raw_read(fds[0].fd, &count, sizeof(count));
	if (fds[2].revents)
		thread->control = -1;
}

static void adopt_lane(struct lane_header *header)
{
	store_relaxed(&header->tid, gettid());
	robust_lock(&header->alive);
}

/* A failover or the end of a rule must not wait for the program's next call. */
static void follow_devices(struct thread *thread)
{
	uint32_t generation = load_acquire(&thread->engine->client->state->route_generation);

	for (uint32_t i = 0; generation != thread->route_generation && i < thread->lanes; i++) {
		lane_lock(thread->engine->lanes[i]);
		lane_progress_out_of_line(thread->engine->lanes[i]);
		lane_unlock(thread->engine->lanes[i]);
	}
	thread->route_generation = generation;
}

/* Things that are rare, but that must not wait for the traffic to pause. */
static void run_maintenance(struct thread *thread, uint64_t now)
{
	struct engine *engine = thread->engine;
	uint64_t changes = count_changes(engine->client);

	for (; thread->lanes < engine_lane_count(engine); thread->lanes++)
		adopt_lane(engine->lanes[thread->lanes]->header);
	if (changes != thread->changes && engine->on_change(engine))
		thread->changes = changes;
	follow_devices(thread);
	moderation_expire(engine, now);
	if (now >= thread->last_look + NAP)
		look_at_program(thread, now);
	if (now >= thread->next_sweep)
		sweep(thread, now);
	if (now >= thread->next_daemon_check) {
		thread->control = client_check_daemon(engine->client);
		thread->next_daemon_check = now + CHECK_INTERVAL;
		if (load_acquire(&engine->watchdog))
			engine->watchdog(engine, now);
	}
}

static void *run(void *argument)
{
	struct thread thread = { .engine = argument, .control = -1, .next_sweep = NEVER };

	prctl(PR_SET_NAME, "uroce");
	prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND);
	ask_for_short_slices();
	/* When the last thread returns, libc ends the process as usual. */
	while (!is_last_thread()) {
		uint64_t now = clock_now();
		bool worked;

		run_maintenance(&thread, now);
		worked = serve_lanes(&thread);
		if (worked || thread.program_active)
			thread.next_sweep = min_u64(thread.next_sweep, now + SWEEP_INTERVAL);
		if (worked)
			thread.last_work = now;
		else if (thread.program_active || now > thread.last_work + LINGER)
			wait_for_work(&thread, now);
	}
	return NULL;
}

int thread_start(struct engine *engine)
{
	sigset_t all, before;
	pthread_attr_t attr;
	pthread_t thread;
	int error;

	/* The program's signals are not for this thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	error = pthread_create(&thread, &attr, run, engine);
	pthread_attr_destroy(&attr);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		return refuse(error, "cannot start a thread: %s; raise `ulimit -u`",
			      strerror(error));
	return 0;
}
