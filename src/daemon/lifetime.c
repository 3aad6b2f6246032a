#include "daemon/lifetime.h"

#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>

#include "base/fd.h"

/* The kernel reports a file as closed a moment before it drops the file's locks. */
#define UNLOCK_DELAY (2 * MILLISECOND)

static bool try_start_lock(struct lifetime *lifetime)
{
	lifetime->start_lock =
		directory_lock(&lifetime->file->directory, START_LOCK_FILE, LOCK_EX | LOCK_NB);
	return lifetime->start_lock >= 0;
}

static void on_lease_closed(struct watch *watch, uint32_t events)
{
	struct lifetime *lifetime = container_of(watch, struct lifetime, lease_closed);
	char discarded[4096];

	raw_read(watch->fd, discarded, sizeof(discarded));
	lifetime->next_check = lifetime->loop->now + UNLOCK_DELAY;
}

static void on_signal(struct watch *watch, uint32_t events)
{
	struct lifetime *lifetime = container_of(watch, struct lifetime, signals);

	try_start_lock(lifetime);
	lifetime_stop(lifetime);
}

/* May fail: the periodic check notices a free lease too, only later. */
static void watch_lease(struct lifetime *lifetime)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" LEASE_FILE, lifetime->file->directory.path);
	lifetime->lease_closed =
		(struct watch){ fd_own(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), on_lease_closed };
	if (inotify_add_watch(lifetime->lease_closed.fd, path, IN_CLOSE) >= 0)
		loop_add(lifetime->loop, &lifetime->lease_closed, EPOLLIN);
}

/* May fail: a signal then kills the daemon, and the next command replaces it. */
static void watch_signals(struct lifetime *lifetime)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	lifetime->signals =
		(struct watch){ fd_own(signalfd(-1, &signals, SFD_CLOEXEC)), on_signal };
	if (!loop_add(lifetime->loop, &lifetime->signals, EPOLLIN))
		sigprocmask(SIG_SETMASK, &signals, NULL);
}

void lifetime_init(struct lifetime *lifetime, struct loop *loop, const struct state_file *file,
		   int lease)
{
	*lifetime = (struct lifetime){
		.loop = loop, .file = file, .lease = lease, .start_lock = -1, .next_check = NEVER
	};
	watch_lease(lifetime);
	watch_signals(lifetime);
}

void lifetime_stop(struct lifetime *lifetime)
{
	lifetime->stopping = true;
}

bool lifetime_stop_if_unused(struct lifetime *lifetime)
{
	/* The exclusive lock stays, so that no new program can take the lease. */
	if (!lifetime->file->state->persistent && !flock(lifetime->lease, LOCK_EX | LOCK_NB))
		lifetime_stop(lifetime);
	return lifetime->stopping;
}

void lifetime_check(struct lifetime *lifetime)
{
	lifetime->next_check = NEVER;
	/* A command that holds the start lock is about to send CONTROL_HELLO, which decides. */
	if (try_start_lock(lifetime))
		lifetime_stop_if_unused(lifetime);
	if (state_file_is_deleted(lifetime->file))
		lifetime_stop(lifetime);
	if (!lifetime->stopping)
		fd_release(&lifetime->start_lock);
}
