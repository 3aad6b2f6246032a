/* The daemon's start and end. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "daemon/internal.h"

/* How long the command that started us waits for an earlier daemon's processes to call. */
#define ADOPTION_TIME (500 * MILLISECOND)
/* The kernel reports a file as closed a moment before it drops the file's locks. */
#define UNLOCK_DELAY (2 * MILLISECOND)

int daemon_reserve(struct daemon *daemon, const void *part, size_t size, struct reason *reason)
{
	/* Without this, a full file system would be a SIGBUS in some program. */
	int error = posix_fallocate(daemon->state_fd,
				    (const char *)part - (const char *)daemon->state, (off_t)size);

	if (!error)
		return 0;
	return because(
		reason, error,
		"cannot grow the state in %.150s: %s; free some space there, or set another UROCE_DIR",
		daemon->directory.path, strerror(error));
}

void daemon_clean_directory(const struct directory *directory)
{
	static const char *const files[] = { SOCKET_FILE, STATE_FILE, LEASE_FILE };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(directory->fd, files[i], 0);
	sysfs_remove(directory->path);
}

static int cannot(struct daemon *daemon, const char *what, int error, struct reason *reason)
{
	return because(reason, -error,
		       "cannot %s in %.150s: %s; free some space there, or set another UROCE_DIR",
		       what, daemon->directory.path, strerror(-error));
}

static int create_state(struct daemon *daemon, const struct settings *settings,
			struct reason *reason)
{
	struct state *state;
	int error;

	daemon->state_fd =
		directory_open_file(&daemon->directory, STATE_FILE, O_RDWR | O_CREAT | O_EXCL);
	if (daemon->state_fd < 0 || ftruncate(daemon->state_fd, sizeof(*state)))
		return cannot(daemon, "create the state",
			      daemon->state_fd < 0 ? daemon->state_fd : -errno, reason);
	daemon->state = state = memory_map(daemon->state_fd, 0, sizeof(*state));
	if (!state)
		return cannot(daemon, "map the state", -errno, reason);
	error = daemon_reserve(daemon, state, offsetof(struct state, groups), reason);
	if (error)
		return error;
	state->settings = *settings;
	error = devices_create(daemon, reason);
	for (uint32_t i = 0; !error && i < settings->fault_count; i++) {
		if (settings->faults[i].devices >> state->device_count)
			return because(
				reason, ENODEV,
				"the rule %s names a device that is not there; leave device= out",
				settings->faults[i].text);
		faults_install(daemon, &settings->faults[i]);
	}
	return error;
}

static int adopt_state(struct daemon *daemon, struct reason *reason)
{
	daemon->state_fd = directory_open_file(&daemon->directory, STATE_FILE, O_RDWR);
	return state_map(daemon->state_fd, &daemon->state, reason);
}

static void on_links_changed(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	if (!netifs_refresh(&daemon->netifs))
		devices_update(daemon);
}

static void on_lease_closed(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	char discarded[4096];

	raw_read(watch->fd, discarded, sizeof(discarded));
	daemon->next_idle_check = daemon->now + UNLOCK_DELAY;
}

static void on_signal(struct daemon *daemon, struct watch *watch, uint32_t events)
{
	daemon->start_lock = directory_lock(&daemon->directory, START_LOCK_FILE, LOCK_EX | LOCK_NB);
	daemon->stopping = true;
}

/* Both are conveniences: the tick notices a free lease too, and a killed daemon is replaced. */
static void watch_for_the_end(struct daemon *daemon)
{
	char lease[PATH_MAX];
	sigset_t signals;

	snprintf(lease, sizeof(lease), "%s/" LEASE_FILE, daemon->directory.path);
	daemon->lease_closed =
		(struct watch){ fd_own(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), on_lease_closed };
	if (inotify_add_watch(daemon->lease_closed.fd, lease, IN_CLOSE) >= 0)
		watch_add(daemon, &daemon->lease_closed, EPOLLIN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	daemon->signals = (struct watch){ fd_own(signalfd(-1, &signals, SFD_CLOEXEC)), on_signal };
	if (!watch_add(daemon, &daemon->signals, EPOLLIN))
		sigprocmask(SIG_SETMASK, &signals, NULL);
}

static int open_basics(struct daemon *daemon, struct reason *reason)
{
	int error = directory_open(&daemon->directory, false, reason), lock;

	if (error)
		return error;
	lock = directory_lock(&daemon->directory, DAEMON_LOCK_FILE, LOCK_EX | LOCK_NB);
	if (lock < 0)
		return cannot(daemon, "become the daemon", lock, reason);
	daemon->lease = directory_open_file(&daemon->directory, LEASE_FILE, O_RDWR | O_CREAT);
	daemon->epoll_fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	daemon->links_changed = (struct watch){ netifs_open(&daemon->netifs), on_links_changed };
	if (daemon->links_changed.fd < 0 || watch_add(daemon, &daemon->links_changed, EPOLLIN))
		return because(
			reason, EIO,
			"cannot list the host's interfaces; allow NETLINK_ROUTE sockets in this sandbox");
	return 0;
}

static int start(struct daemon *daemon, const struct daemon_orders *orders, struct reason *reason)
{
	int error = open_basics(daemon, reason);

	if (error || (error = orders->adopt ? adopt_state(daemon, reason)
					    : create_state(daemon, &orders->settings, reason)))
		return error;
	nldev_init(&daemon->nldev, daemon->state, &daemon->cm);
	error = gsi_open(daemon, reason);
	if (error)
		return error;
	devices_update(daemon);
	/* Processes that outlived a daemon hold the port, and will bring it to us. */
	if (device_on_wire(&daemon->state->devices[0]) && !processes_check_orphans(daemon) &&
	    (error = port_open(daemon, reason)))
		return error;
	error = sysfs_create(&daemon->sysfs, daemon->directory.fd, daemon->state);
	if (error || (error = daemon_refresh_counters(daemon)))
		return cannot(daemon, "write the sysfs tree", error, reason);
	error = clients_listen(daemon);
	if (error)
		return cannot(daemon, "make the control socket", error, reason);
	watch_for_the_end(daemon);
	daemon->state->daemon_pid = getpid();
	daemon->state->version = STATE_VERSION;
	store_release(&daemon->state->magic, STATE_MAGIC);
	return 0;
}

void daemon_announce(struct daemon *daemon)
{
	int log = directory_open_file(&daemon->directory, LOG_FILE,
				      O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
	struct reason reason;

	if (device_on_wire(&daemon->state->devices[0]) && daemon->port.keeper < 0 &&
	    port_open(daemon, &reason))
		log_info("%s", reason.text);
	/* Keeping the starter's standard error would hold its pipes open. */
	dup2(log < 0 ? STDIN_FILENO : log, STDERR_FILENO);
	fd_release(&log);
	control_send(daemon->starter, &(struct control_reply){ .version = STATE_VERSION },
		     sizeof(struct control_reply), NULL);
	fd_release(&daemon->starter);
}

static void stop(struct daemon *daemon)
{
	struct stat ours, current;

	store_release(&daemon->state->removed, true);
	for_each_device(device, daemon->state)
		fetch_add(&device->fatal_count, 1);
	daemon_wake_all(daemon);
	/* The directory may have been emptied, and be another daemon's by now. */
	if (!fstat(daemon->state_fd, &ours) &&
	    !fstatat(daemon->directory.fd, STATE_FILE, &current, 0) &&
	    ours.st_ino == current.st_ino)
		daemon_clean_directory(&daemon->directory);
	clients_close_all(daemon);
	port_close(daemon);
	netifs_close(&daemon->netifs);
}

int daemon_main(int starter)
{
	struct daemon *daemon = memory_reserve(sizeof(*daemon));
	struct control_reply reply = { .version = STATE_VERSION };
	struct daemon_orders orders;
	struct rlimit files;

	if (!daemon || control_receive(starter, &orders, sizeof(orders), NULL, 0))
		return -ENOTSOCK;
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ min_u64(files.rlim_max, FD_LIMIT), files.rlim_max });
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	daemon->starter = fd_own(starter);
	daemon->port.keeper = daemon->start_lock = daemon->state_fd = -1;
	daemon->now = clock_now();
	daemon->ready_by = daemon->now + ADOPTION_TIME;
	daemon->next_tick = daemon->now + ADOPTION_TIME;
	daemon->next_idle_check = NEVER;
	list_init(&daemon->clients);
	reply.error = start(daemon, &orders, &reply.reason);
	if (reply.error) {
		port_close(daemon);
		netifs_close(&daemon->netifs);
		control_send(daemon->starter, &reply, sizeof(reply), NULL);
		return reply.error;
	}
	daemon_loop(daemon);
	stop(daemon);
	return 0;
}
