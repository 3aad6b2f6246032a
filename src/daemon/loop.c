/* The event loop, and the work that comes with time. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/internal.h"

/* Keeps the counter files within a second of the truth, for readers outside `uroce run`. */
#define TICK (400 * MILLISECOND)
/* The kernel can take a second to report lost carrier, so a busy bond's members are asked. */
#define BOND_CHECK_INTERVAL (20 * MILLISECOND)
#define BOND_BUSY_TIME SECOND

static int control_watch(struct daemon *daemon, int operation, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(daemon->epoll_fd, operation, watch->fd, &event) ? -errno : 0;
}

int watch_add(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	return control_watch(daemon, EPOLL_CTL_ADD, watch, events);
}

void watch_change(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	control_watch(daemon, EPOLL_CTL_MOD, watch, events);
}

void watch_remove(struct daemon *daemon, struct watch *watch)
{
	control_watch(daemon, EPOLL_CTL_DEL, watch, 0);
}

void daemon_wake_all(struct daemon *daemon)
{
	for (uint32_t slot = 0; slot < daemon->state->processes_used; slot++)
		if (daemon->processes[slot].client)
			eventfd_signal(daemon->processes[slot].wake_fd);
}

bool daemon_is_unused(struct daemon *daemon)
{
	return !daemon->state->persistent && !flock(daemon->lease, LOCK_EX | LOCK_NB);
}

int daemon_refresh_counters(struct daemon *daemon)
{
	int error = 0;

	for (unsigned int i = 0; !error && i < daemon->state->device_count; i++)
		error = sysfs_refresh_counters(&daemon->sysfs, i, &daemon->baselines[i],
					       daemon->now);
	return error;
}

static bool directory_is_gone(const struct daemon *daemon)
{
	struct stat status;

	return !fstat(daemon->state_fd, &status) && !status.st_nlink;
}

static void stop_if_unused(struct daemon *daemon)
{
	daemon->next_idle_check = NEVER;
	/* Whoever holds the lock is about to ask us; see serve_hello(). */
	daemon->start_lock = directory_lock(&daemon->directory, START_LOCK_FILE, LOCK_EX | LOCK_NB);
	daemon->stopping =
		(daemon->start_lock >= 0 && daemon_is_unused(daemon)) || directory_is_gone(daemon);
	if (!daemon->stopping)
		fd_release(&daemon->start_lock);
}

static void tick(struct daemon *daemon)
{
	daemon->next_tick = daemon->now + TICK;
	daemon->next_idle_check = daemon->now;
	processes_check_orphans(daemon);
	link_sweep(&daemon->link);
	if (!directory_is_gone(daemon) && daemon_refresh_counters(daemon))
		log_warn("cannot write the counter files; free some space in the state directory");
}

static bool bond_has_qps(const struct daemon *daemon)
{
	const struct device *first = &daemon->state->devices[0];

	return first->form == FORM_BOND && usage_current(daemon->state, 0, RESOURCE_QP);
}

static void check_bond(struct daemon *daemon)
{
	struct snapshot snapshot;

	daemon->next_bond_check = daemon->now + BOND_CHECK_INTERVAL;
	state_snapshot(daemon->state, 0, &snapshot);
	if (snapshot.counters.cells[COUNTER_TX_PKTS] != daemon->bond_packets)
		daemon->bond_busy_until = daemon->now + BOND_BUSY_TIME;
	daemon->bond_packets = snapshot.counters.cells[COUNTER_TX_PKTS];
	if (daemon->now < daemon->bond_busy_until && !netifs_refresh(&daemon->netifs))
		devices_update(daemon);
}

/* Does what is due, and returns when more will be. */
static uint64_t run_timers(struct daemon *daemon)
{
	uint64_t deadline;

	if (daemon->starter >= 0 &&
	    (!processes_check_orphans(daemon) || daemon->now >= daemon->ready_by))
		daemon_announce(daemon);
	if (daemon->now >= daemon->next_tick)
		tick(daemon);
	if (daemon->now >= daemon->next_idle_check)
		stop_if_unused(daemon);
	if (daemon->now >= devices_deadline(daemon))
		devices_update(daemon);
	if (bond_has_qps(daemon) && daemon->now >= daemon->next_bond_check)
		check_bond(daemon);
	gsi_run(daemon);
	deadline = min_u64(min_u64(daemon->next_tick, daemon->next_idle_check),
			   min_u64(devices_deadline(daemon), gsi_deadline(daemon)));
	return bond_has_qps(daemon) ? min_u64(deadline, daemon->next_bond_check) : deadline;
}

static void read_clock(struct daemon *daemon)
{
	daemon->now = daemon->cm.now = clock_now();
}

void daemon_loop(struct daemon *daemon)
{
	while (!daemon->stopping) {
		struct epoll_event event;
		uint64_t wait;
		int ready;

		read_clock(daemon);
		wait = run_timers(daemon);
		if (daemon->stopping)
			break;
		wait -= min_u64(wait, daemon->now);
		/* One event at a time, since a handler may free what another event points to. */
		ready = epoll_wait(daemon->epoll_fd, &event, 1,
				   (int)((wait + MILLISECOND - 1) / MILLISECOND));
		read_clock(daemon);
		if (ready > 0)
			((struct watch *)event.data.ptr)
				->ready(daemon, event.data.ptr, event.events);
	}
}
