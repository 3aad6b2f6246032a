#include "cli/session.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/spawn.h"
#include "device/census.h"

#define DAEMON_TIMEOUT_SECONDS 10

static int not_running(struct reason *reason)
{
	return because(
		reason, ESRCH,
		"no devices are up; start them with `uroce up`, or run a program under `uroce run`");
}

static int connect_to_daemon(struct session *session, enum control_op op,
			     struct control_reply *reply)
{
	struct timeval timeout = { DAEMON_TIMEOUT_SECONDS, 0 };
	int error;

	session->control = directory_connect(&session->directory);
	if (session->control < 0)
		return -ESRCH;
	setsockopt(session->control, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	error = control_call(session->control, &(struct control_request){ .op = op }, NULL, reply,
			     NULL);
	if (error)
		fd_release(&session->control);
	return error;
}

/* Waits for the previous daemon to exit. */
static int await_exit(const struct session *session, struct reason *reason)
{
	uint64_t give_up = clock_now() + DAEMON_TIMEOUT_SECONDS * SECOND / 2;
	int lock;

	while ((lock = directory_lock(&session->directory, DAEMON_LOCK_FILE, LOCK_EX | LOCK_NB)) ==
		       -EWOULDBLOCK &&
	       clock_now() < give_up)
		clock_sleep(MILLISECOND / 2);
	if (lock == -EWOULDBLOCK)
		return because(
			reason, ETIMEDOUT,
			"the daemon does not answer; continue or kill the process `uroce daemon %.150s`",
			session->directory.path);
	fd_release(&lock);
	return 0;
}

static bool lease_is_held(const struct session *session)
{
	int lock = directory_lock(&session->directory, LEASE_FILE, LOCK_EX | LOCK_NB);
	bool held = lock == -EWOULDBLOCK;

	fd_release(&lock);
	return held;
}

/*
 * One who names a host and no --hosts means the cluster that is running. A script cannot know the
 * rules that a sweep, or another `uroce run` around it, has put after its own.
 */
static int compare_settings(const struct settings *running, const struct settings *wanted,
			    struct reason *reason)
{
	struct settings meant = *wanted;

	if (*control_host() && !meant.hosts.count)
		meant.hosts = running->hosts;
	for (; getenv("UROCE_JOB") && meant.fault_count < running->fault_count; meant.fault_count++)
		meant.faults[meant.fault_count] = running->faults[meant.fault_count];
	return settings_compare(running, &meant, reason);
}

static void tell_sweep(const struct session *session, const struct settings *wanted)
{
	int fd = directory_open_file(&session->directory, WANTED_OPTIONS_FILE,
				     O_WRONLY | O_CREAT | O_EXCL);
	char options[OPTIONS_SIZE];

	if (fd < 0)
		return;
	settings_describe(wanted, options);
	dprintf(fd, "%s", options);
	for (uint32_t i = 0; i < wanted->fault_count; i++)
		dprintf(fd, " --fault %s", wanted->faults[i].text);
	if (wanted->seeded)
		dprintf(fd, " --seed %llu", (unsigned long long)wanted->seed);
	fd_release(&fd);
}

static int require_settings(const struct session *session, const struct settings *wanted,
			    struct reason *reason)
{
	int error = compare_settings(&session->state->settings, wanted, reason);

	if (error && getenv(CENSUS_VARIABLE))
		tell_sweep(session, wanted);
	return error;
}

/* Returns 1 if a daemon has died and left devices that are still wanted. */
static int should_adopt_devices(const struct session *session, const struct settings *wanted,
				struct reason *reason)
{
	bool in_use = lease_is_held(session), adopt;
	struct state *state;
	int error = directory_map_state(&session->directory, &state, reason);

	if (error)
		return in_use && error == -EPROTO ? error : 0;
	adopt = !state->removed &&
		(in_use || (state->persistent &&
			    (!wanted || !compare_settings(&state->settings, wanted, reason))));
	state_unmap(state);
	return adopt;
}

static int take_lease(struct session *session, struct reason *reason)
{
	if (session->lease < 0)
		session->lease = directory_lock(&session->directory, LEASE_FILE, LOCK_SH);
	if (session->lease >= 0)
		return 0;
	return because(
		reason, -session->lease,
		"cannot write in %.150s: %s; free some space there, or set another UROCE_DIR",
		session->directory.path, strerror(-session->lease));
}

static int replace_daemon(struct session *session, const struct settings *settings, bool exact,
			  struct reason *reason)
{
	struct daemon_orders orders = { 0 };
	struct control_reply reply;
	int error = await_exit(session, reason);

	if (error || (error = should_adopt_devices(session, exact ? settings : NULL, reason)) < 0)
		return error;
	orders.adopt = error;
	if (!orders.adopt) {
		daemon_clean_directory(&session->directory);
		if (!settings)
			return not_running(reason);
		orders.settings = *settings;
	}
	error = take_lease(session, reason);
	if (!error)
		error = spawn_daemon(&session->directory, &orders, reason);
	if (error && !orders.adopt)
		daemon_clean_directory(&session->directory);
	if (!error && connect_to_daemon(session, CONTROL_HELLO, &reply))
		return because(reason, EIO, "the daemon stopped at once; see %.150s/" LOG_FILE,
			       session->directory.path);
	return error;
}

/* Opens the directory and takes the start lock, which it returns. */
static int lock_directory(struct session *session, bool create, struct reason *reason)
{
	int error, lock;

	*session = (struct session){ .directory.fd = -1, .control = -1, .lease = -1 };
	error = directory_open(&session->directory, create, reason);
	if (error)
		return error == -ENOENT && !create ? not_running(reason) : error;
	lock = directory_lock(&session->directory, START_LOCK_FILE, LOCK_EX);
	if (lock < 0)
		because(reason, -lock,
			"cannot write in %.150s: %s; free some space there, or set another UROCE_DIR",
			session->directory.path, strerror(-lock));
	return lock;
}

static int reach_daemon(struct session *session, const struct settings *settings, bool exact,
			struct reason *reason)
{
	struct control_reply reply;
	int error = connect_to_daemon(session, CONTROL_HELLO, &reply);

	if (error == -EMFILE) /* it is there, and has said so */
		return because(reason, EMFILE, "%s", reply.reason.text);
	return error ? replace_daemon(session, settings, exact, reason) : 0;
}

/* The daemon makes a host's sysfs tree at the first request for that host. */
static int enter_host(struct session *session, struct reason *reason)
{
	int error, host = state_choose_host(session->state, control_host(), reason);
	struct control_reply reply;

	session->host = host;
	if (host < 0 || !*control_host())
		return host < 0 ? host : 0;
	error = session_call(session, &(struct control_request){ .op = CONTROL_SYNC }, &reply);
	if (error)
		*reason = reply.reason;
	return error;
}

int session_start(struct session *session, const struct settings *settings, bool exact,
		  struct reason *reason)
{
	int lock = lock_directory(session, settings, reason), error = lock < 0 ? lock : 0;

	if (!error)
		error = reach_daemon(session, settings, exact, reason);
	if (!error && !(error = take_lease(session, reason)))
		error = directory_map_state(&session->directory, &session->state, reason);
	if (!error && exact)
		error = require_settings(session, settings, reason);
	if (!error)
		error = enter_host(session, reason);
	fd_release(&lock);
	if (error)
		session_close(session);
	return error;
}

int session_join(struct session *session, struct reason *reason)
{
	return session_start(session, NULL, false, reason);
}

void session_close(struct session *session)
{
	state_unmap(session->state);
	session->state = NULL;
	fd_release(&session->control);
	fd_release(&session->lease);
	directory_close(&session->directory);
}

/* With no daemon to do it, tells the programs that their devices are gone. */
static void mark_removed(const struct session *session)
{
	struct reason ignored;
	struct state *state;

	if (directory_map_state(&session->directory, &state, &ignored))
		return;
	store_release(&state->removed, true);
	for_each_device(device, state)
		fetch_add(&device->fatal_count, 1);
	state_unmap(state);
}

int session_remove_devices(struct reason *reason)
{
	struct control_reply reply = { 0 };
	struct session session;
	int lock = lock_directory(&session, false, reason), error = lock < 0 ? lock : 0;

	if (!error) {
		connect_to_daemon(&session, CONTROL_DOWN, &reply);
		error = await_exit(&session, reason);
	}
	if (!error) {
		mark_removed(&session);
		daemon_clean_directory(&session.directory);
	}
	fd_release(&lock);
	session_close(&session);
	return error ? error : (int)reply.number;
}

int session_call(struct session *session, struct control_request *request,
		 struct control_reply *reply)
{
	int error = control_call(session->control, request, NULL, reply, NULL);

	if (error && !reply->reason.text[0])
		because(&reply->reason, -error, "the daemon refused: %s", strerror(-error));
	return error;
}

void session_tree_root(const struct session *session, char path[PATH_MAX])
{
	const char *host = state_host_name(session->state, session->host);

	snprintf(path, PATH_MAX, "%s%s%s", session->directory.path, *host ? "/" HOST_TREES "/" : "",
		 host);
}

struct lane_header *session_map_lane(struct session *session, uint32_t lane)
{
	struct control_reply reply;
	struct control_fds files;
	struct lane_header *header;

	if (control_call(session->control,
			 &(struct control_request){ .op = CONTROL_OPEN_LANE, .number = lane }, NULL,
			 &reply, &files))
		return NULL;
	header = memory_map(files.fds[0], 0, LANE_RINGS_OFFSET);
	control_fds_release(&files);
	return header;
}

void session_unmap_lane(struct lane_header *header)
{
	memory_unmap(header, LANE_RINGS_OFFSET);
}

int ask_daemon(struct control_request *request)
{
	struct control_reply reply;
	struct session session;
	int error = session_join(&session, &reply.reason);

	if (!error) {
		error = session_call(&session, request, &reply);
		session_close(&session);
	}
	return error ? fail("%s", reply.reason.text) : EXIT_OK;
}
