#include "engine/thread.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/robust.h"
#include "engine/changes.h"
#include "engine/lane.h"

/* While the program uses a lane, the thread looks this often whether it has stopped. */
#define NAP MILLISECOND
/* For an idle program, staying awake this long after a packet saves the next one a wake-up. */
#define LINGER (50 * MICROSECOND)
#define STREAM_LAG (3 * MICROSECOND)
#define SWEEP_INTERVAL (500 * MILLISECOND)
#define CHECK_INTERVAL (100 * MILLISECOND) /* for a new daemon, or for the program's end */

struct thread {
	struct process *process;
	uint32_t lanes; /* that it knows of */
	uint64_t changes;
	uint64_t last_look, last_work, next_sweep;
	bool program_active;
	int control;
};

static bool main_thread_left;

void thread_forget(void)
{
	main_thread_left = false;
}

void thread_end_with_program(void)
{
	struct process *process;

	store_release(&main_thread_left, true);
	full_fence();
	process = load_acquire(&current_process);
	if (process)
		eventfd_signal(process->wake_fd);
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

/* Takes over the lanes that the program no longer polls. */
static void look_at_program(struct thread *thread, uint64_t now)
{
	thread->last_look = now;
	thread->program_active = false;
	for (uint32_t i = 0; i < thread->lanes; i++) {
		struct lane *lane = thread->process->lanes[i];
		uint32_t polls = load_relaxed(&lane->polls),
			 activity = load_relaxed(&lane->activity);

		thread->program_active |=
			activity != lane->activity_seen || polls != lane->polls_seen;
		/* If the lock is taken, one poll is lasting long. */
		if (polls == lane->polls_seen && load_relaxed(&lane->attended) &&
		    lane_trylock(lane)) {
			lane->transport.now = clock_now();
			lane_release(lane);
			lane_leave(lane, false);
		}
		lane->polls_seen = polls;
		lane->activity_seen = activity;
	}
}

/* Right behind a sender of small messages, we would take each cache line from under its hands. */
static void fall_behind(void)
{
	for (uint64_t until = clock_now() + STREAM_LAG; clock_now() < until;)
		cpu_relax();
}

static bool serve_lanes(struct thread *thread)
{
	bool worked = false, chasing = false;

	for (uint32_t i = 0; i < thread->lanes; i++) {
		struct lane *lane = thread->process->lanes[i];

		if (load_relaxed(&lane->attended))
			continue;
		while (load_relaxed(&lane->waiters))
			sched_yield();
		lane_lock(lane);
		worked |= lane_progress(lane, NULL);
		chasing |= lane->last_batch > 1 && !lane->backlogged &&
			   !link_inbox_waiting(&lane->link);
		lane_leave(lane, false);
	}
	if (chasing)
		fall_behind();
	return worked;
}

static void sweep(struct thread *thread, uint64_t now)
{
	bool again = thread->program_active;

	for (uint32_t i = 0; i < thread->lanes; i++) {
		lane_lock(thread->process->lanes[i]);
		again |= link_sweep(&thread->process->lanes[i]->link);
		lane_leave(thread->process->lanes[i], false);
	}
	thread->next_sweep = again ? now + SWEEP_INTERVAL : NEVER;
}

/* Asks senders to wake us. Returns when the lane next needs us regardless. */
static uint64_t leave_lane(struct thread *thread, struct lane *lane, uint64_t now)
{
	uint64_t next_look = thread->last_look + NAP, deadline = next_look;

	if (load_relaxed(&lane->attended))
		return deadline;
	lane_lock(lane);
	if (!lane->attended) {
		lane->dormant = !thread->program_active && lane->activity == lane->activity_seen;
		exchange(&lane->link.header->attention,
			 lane->dormant ? ATTENTION_ASLEEP : ATTENTION_WATCHING);
		deadline = min_u64(lane_deadline(lane), lane->dormant ? NEVER : next_look);
		/* A reader tells us of room in its ring, but not if it has died or stopped. */
		if (lane->backlogged)
			deadline = min_u64(deadline, now + NAP);
		if (link_inbox_waiting(&lane->link))
			deadline = now;
	}
	lane_leave(lane, false);
	return deadline;
}

static void wait_for_work(struct thread *thread, uint64_t now)
{
	struct process *process = thread->process;
	struct pollfd fds[] = { { process->wake_fd, POLLIN, 0 },
				{ process->epoll_fd, POLLIN, 0 },
				{ thread->control, POLLRDHUP, 0 } };
	uint64_t deadline = thread->next_sweep, count;
	struct timespec timeout;

	if ((thread->control < 0 && !load_relaxed(&process->state->removed)) ||
	    load_acquire(&main_thread_left))
		deadline = min_u64(deadline, now + CHECK_INTERVAL);
	for (uint32_t i = 0; i < thread->lanes; i++)
		deadline = min_u64(deadline, leave_lane(thread, process->lanes[i], now));
	timeout = timespec_from(deadline - min_u64(deadline, now));
	raw_syscall(SYS_ppoll, fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &timeout, NULL, 0);
	if (fds[0].revents)
		raw_read(process->wake_fd, &count, sizeof(count));
	if (fds[2].revents)
		thread->control = -1;
}

/* Things that are rare, but that must not wait for the traffic to pause. */
static void keep_house(struct thread *thread, uint64_t now, uint64_t *next_daemon_check)
{
	struct process *process = thread->process;
	uint64_t changes = changes_count(process->state);

	for (; thread->lanes < load_acquire(&process->lane_count); thread->lanes++)
		robust_lock(&process->lanes[thread->lanes]->link.header->alive);
	if (changes != thread->changes) {
		thread->changes = changes;
		changes_apply(process);
	}
	if (now >= thread->last_look + NAP)
		look_at_program(thread, now);
	if (now >= thread->next_sweep)
		sweep(thread, now);
	if (now >= *next_daemon_check) {
		thread->control = process_check_daemon(process);
		*next_daemon_check = now + CHECK_INTERVAL;
	}
}

static void *run(void *argument)
{
	struct thread thread = { .process = argument, .control = -1, .next_sweep = NEVER };
	uint64_t next_daemon_check = 0;

	prctl(PR_SET_NAME, "uroce");
	prctl(PR_SET_TIMERSLACK, 5 * MICROSECOND);
	ask_for_short_slices();
	/* When the last thread returns, libc ends the process as usual. */
	while (!is_last_thread()) {
		uint64_t now = clock_now();
		bool worked;

		keep_house(&thread, now, &next_daemon_check);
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

int thread_start(struct process *process, struct reason *reason)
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
	error = pthread_create(&thread, &attr, run, process);
	pthread_attr_destroy(&attr);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		return because(reason, error, "cannot start a thread: %s; raise `ulimit -u`",
			       strerror(error));
	return 0;
}
