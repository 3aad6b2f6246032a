/* Creates the daemon's parts, connects them, and runs them. No other file sees them all. */
#include "daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>

#include "base/fd.h"
#include "base/trace.h"
#include "daemon/gsi.h"
#include "daemon/requests.h"
#include "daemon/setup.h"
#include "fault/table.h"

/* How long the command that started us waits for an earlier daemon's processes to attach. */
#define ADOPTION_TIME (500 * MILLISECOND)
/* Keeps the counter files within a second of the truth, for readers outside `uroce run`. */
#define MAINTENANCE_INTERVAL (400 * MILLISECOND)

/* Each part uses only those above it. */
struct daemon {
	int starter; /* the socket to the command that started us, until we are ready */
	int lease;
	uint64_t ready_by, next_maintenance;

	struct loop loop;
	struct state_file file;
	struct lifetime lifetime;
	struct netifs netifs;
	struct host_trees trees;
	struct port_stats stats;
	struct nldev nldev;
	struct processes processes;
	struct lanes lanes;
	struct devices devices;
	struct qp1_link qp1;
	struct gsi gsi;
	struct port port;
	struct jobs jobs;
	struct attachments attachments;
	struct clients clients;
	struct relays relays;
	struct cluster cluster;
	struct requests requests;
};

void daemon_clean_directory(const struct directory *directory)
{
	static const char *const files[] = { SOCKET_FILE, STATE_FILE, LEASE_FILE };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(directory->fd, files[i], 0);
	host_trees_remove(directory);
	trace_remove_all(directory->fd);
}

static int take_directory(struct daemon *daemon, struct reason *reason)
{
	struct directory *directory = &daemon->file.directory;
	int error = directory_open(directory, false, reason), lock;

	if (error)
		return error;
	lock = directory_lock(directory, DAEMON_LOCK_FILE, LOCK_EX | LOCK_NB);
	if (lock < 0)
		return state_file_failure(&daemon->file, "become the daemon", lock, reason);
	daemon->lease = directory_open_file(directory, LEASE_FILE, O_RDWR | O_CREAT);
	trace_to_all(directory->fd);
	return 0;
}

static int create_state(struct daemon *daemon, const struct settings *settings,
			struct reason *reason)
{
	int error = state_file_create(&daemon->file, settings, reason);

	if (error)
		return error;
	daemon->file.state->settings = *settings;
	error = setup_devices(daemon->file.state, &daemon->netifs, reason);
	return error ? error : fault_table_load(daemon->file.state, reason);
}

static int open_state(struct daemon *daemon, const struct daemon_orders *orders,
		      struct reason *reason)
{
	int error = take_directory(daemon, reason);

	if (error)
		return error;
	if (netifs_open(&daemon->netifs))
		return because(
			reason, EIO,
			"cannot list the host's interfaces; allow NETLINK_ROUTE sockets in this sandbox");
	return orders->adopt ? state_file_adopt(&daemon->file, reason)
			     : create_state(daemon, &orders->settings, reason);
}

static void connect_parts(struct daemon *daemon)
{
	struct state *state = daemon->file.state;

	port_stats_init(&daemon->stats, state, &daemon->trees);
	nldev_init(&daemon->nldev, state, gsi_cm(&daemon->gsi));
	processes_init(&daemon->processes, &daemon->file, &daemon->nldev, daemon->lease);
	lanes_init(&daemon->lanes, &daemon->file, &daemon->processes, &daemon->nldev);
	gsi_init(&daemon->gsi, state, &daemon->qp1, &daemon->netifs, &daemon->stats,
		 &daemon->devices);
	port_init(&daemon->port, &daemon->loop, state, &daemon->qp1);
	jobs_init(&daemon->jobs, state);
	daemon->attachments = (struct attachments){ state, &daemon->processes, &daemon->lanes,
						    &daemon->port, &daemon->jobs };
	clients_init(&daemon->clients, &daemon->loop, state, &daemon->attachments,
		     gsi_cm(&daemon->gsi));
	daemon->relays = (struct relays){ &daemon->loop, state, &daemon->clients, &daemon->nldev,
					  &daemon->stats };
	daemon->cluster = (struct cluster){
		state,		&daemon->loop,	&daemon->clients,    &daemon->devices,
		&daemon->trees, &daemon->stats, gsi_cm(&daemon->gsi)
	};
	daemon->requests = (struct requests){ .loop = &daemon->loop,
					      .file = &daemon->file,
					      .lifetime = &daemon->lifetime,
					      .clients = &daemon->clients,
					      .attachments = &daemon->attachments,
					      .processes = &daemon->processes,
					      .lanes = &daemon->lanes,
					      .jobs = &daemon->jobs,
					      .devices = &daemon->devices,
					      .stats = &daemon->stats,
					      .nldev = &daemon->nldev,
					      .relays = &daemon->relays,
					      .cluster = &daemon->cluster };
}

/* Makes the files through which programs find the devices. */
static int publish(struct daemon *daemon, struct reason *reason)
{
	struct state_file *file = &daemon->file;
	int error = host_trees_open(&daemon->trees, file);

	if (error ||
	    (error = port_stats_write_files(&daemon->stats, NO_HOST, daemon->loop.now, reason)))
		return state_file_failure(file, "write the sysfs tree", error, reason);
	error = clients_listen(&daemon->clients, &file->directory, requests_serve,
			       &daemon->requests);
	if (error)
		return state_file_failure(file, "make the control socket", error, reason);
	lifetime_init(&daemon->lifetime, &daemon->loop, file, daemon->lease);
	file->state->daemon_pid = getpid();
	file->state->version = STATE_VERSION;
	store_release(&file->state->magic, STATE_MAGIC);
	return 0;
}

static int start(struct daemon *daemon, const struct daemon_orders *orders, struct reason *reason)
{
	int error = loop_open(&daemon->loop);

	if (error)
		return because(reason, -error, "cannot start the daemon: %s; raise `ulimit -Hn`",
			       strerror(-error));
	daemon->ready_by = daemon->next_maintenance = daemon->loop.now + ADOPTION_TIME;
	error = open_state(daemon, orders, reason);
	if (error)
		return error;
	connect_parts(daemon);
	error = qp1_link_open(&daemon->qp1, &daemon->loop, daemon->file.state, &daemon->lanes,
			      reason);
	if (error)
		return error;
	error = devices_start(&daemon->devices, &daemon->loop, daemon->file.state, &daemon->netifs,
			      &daemon->processes, &daemon->trees, gsi_cm(&daemon->gsi));
	if (error)
		return because(
			reason, -error,
			"cannot watch the host's interfaces: %s; raise fs.epoll.max_user_watches",
			strerror(-error));
	/* Processes that outlived a daemon hold the port, and pass it to us when they attach. */
	if (!attach_check_orphans(&daemon->attachments) &&
	    (error = port_open_when_free(&daemon->port, reason)))
		return error;
	return publish(daemon, reason);
}

static void report_ready(struct daemon *daemon)
{
	int log = directory_open_file(&daemon->file.directory, LOG_FILE,
				      O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
	struct reason reason;

	if (port_open(&daemon->port, &reason))
		log_info("%s", reason.text);
	/* Keeping the starter's standard error would hold its pipes open. */
	dup2(log < 0 ? STDIN_FILENO : log, STDERR_FILENO);
	fd_release(&log);
	control_send(daemon->starter, &(struct control_reply){ .version = STATE_VERSION },
		     sizeof(struct control_reply), NULL);
	fd_release(&daemon->starter);
}

static void run_maintenance(struct daemon *daemon)
{
	struct reason reason;

	daemon->next_maintenance = daemon->loop.now + MAINTENANCE_INTERVAL;
	attach_check_orphans(&daemon->attachments);
	qp1_link_sweep(&daemon->qp1);
	if (!state_file_is_deleted(&daemon->file) &&
	    port_stats_write_files(&daemon->stats, NO_HOST, daemon->loop.now, &reason))
		log_warn("%s", reason.text);
	lifetime_check(&daemon->lifetime);
}

/* Does what is due, and returns when more will be. */
static uint64_t run_timers(struct daemon *daemon)
{
	uint64_t now = daemon->loop.now, deadline;

	if (daemon->starter >= 0 &&
	    (!attach_check_orphans(&daemon->attachments) || now >= daemon->ready_by))
		report_ready(daemon);
	if (now >= daemon->next_maintenance)
		run_maintenance(daemon);
	if (now >= lifetime_deadline(&daemon->lifetime))
		lifetime_check(&daemon->lifetime);
	if (fault_table_expire(daemon->file.state, now))
		processes_wake_all(&daemon->processes);
	deadline = devices_run(&daemon->devices);
	gsi_run(&daemon->gsi);
	/* After every event, so a sender that dies in mid-wake-up cannot leave QP1 deaf. */
	qp1_link_run(&daemon->qp1);
	deadline = min_u64(deadline, processes_run(&daemon->processes, now));
	deadline = min_u64(deadline, daemon->next_maintenance);
	deadline = min_u64(deadline, lifetime_deadline(&daemon->lifetime));
	deadline = min_u64(deadline, fault_table_deadline(daemon->file.state));
	deadline = min_u64(deadline, gsi_deadline(&daemon->gsi));
	return min_u64(deadline, qp1_link_deadline(&daemon->qp1));
}

static void run(struct daemon *daemon)
{
	while (!lifetime_is_over(&daemon->lifetime)) {
		struct watch *watch;
		uint64_t deadline;
		uint32_t events;

		loop_update_time(&daemon->loop);
		gsi_set_time(&daemon->gsi, daemon->loop.now);
		deadline = run_timers(daemon);
		if (lifetime_is_over(&daemon->lifetime))
			return;
		watch = loop_wait(&daemon->loop, deadline, &events);
		gsi_set_time(&daemon->gsi, daemon->loop.now);
		if (watch)
			watch->ready(watch, events);
	}
}

static void remove_devices(struct daemon *daemon)
{
	struct state *state = daemon->file.state;

	store_release(&state->removed, true);
	for_each_device(device, state)
		fetch_add(&device->fatal_count, 1);
	processes_wake_all(&daemon->processes);
	if (state_file_is_in_directory(&daemon->file))
		daemon_clean_directory(&daemon->file.directory);
	clients_close_all(&daemon->clients);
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
	reply.error = start(daemon, &orders, &reply.reason);
	if (!reply.error) {
		run(daemon);
		remove_devices(daemon);
	}
	port_close(&daemon->port);
	netifs_close(&daemon->netifs);
	if (reply.error)
		control_send(daemon->starter, &reply, sizeof(reply), NULL);
	return reply.error;
}
