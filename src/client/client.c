#include "client/client.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/maps.h"
#include "base/text.h"

static int report(int error, const struct reason *reason)
{
	if (reason->text[0])
		log_warn_at_most(5, "%s", reason->text);
	return error;
}

static int connect_to_daemon(const struct directory *directory, struct reason *reason)
{
	int fd = directory_connect(directory);

	if (fd == -EMFILE)
		return because(reason, EMFILE, "out of file descriptors; raise `ulimit -n`");
	if (fd < 0)
		return because(
			reason, ENODEV,
			"the daemon is gone; any uroce command, such as `uroce status`, starts a new one, and `uroce up` starts the devices");
	return fd;
}

int daemon_call_once(struct control_request *request, const struct control_fds *sent)
{
	struct control_reply reply = { 0 };
	struct directory directory;
	int error = directory_open(&directory, false, &reply.reason);
	int fd = error ? error : connect_to_daemon(&directory, &reply.reason);

	error = fd < 0 ? fd : control_call(fd, request, sent, &reply, NULL);
	fd_release(&fd);
	directory_close(&directory);
	return report(error, &reply.reason);
}

static int introduce(struct client *client, int control, uint32_t slot, struct control_reply *reply)
{
	struct control_request request = { .op = CONTROL_ATTACH, .number = slot };
	struct control_fds fds = { client->port_keeper < 0 ? 2 : 3,
				   { client->file_fd, client->wake_fd, client->port_keeper } };
	const char *job = getenv("UROCE_JOB");

	if (job)
		text_to_integer(job, UINT64_MAX, &request.job);
	return control_call(control, &request, &fds, reply, NULL);
}

/* Shows a new daemon what this process holds. */
static void reconnect(struct client *client)
{
	int control = directory_connect(&client->directory);
	struct control_reply reply;
	int error = control < 0 ? control : introduce(client, control, client->slot, &reply);

	for (uint32_t i = 0; !error && i < client->lane_count; i++) {
		error = control_call(control,
				     &(struct control_request){ .op = CONTROL_ADD_LANE,
								.number = client->lanes[i].number },
				     &(struct control_fds){ 1, { client->lanes[i].file_fd } },
				     &reply, NULL);
	}
	client->refusal.text[0] = '\0';
	if (error == -EMFILE && control >= 0)
		client->refusal = reply.reason;
	if (error)
		fd_release(&control);
	client->control = control;
}

static void check_daemon_locked(struct client *client)
{
	struct pollfd hangup = { client->control, POLLRDHUP, 0 };

	if (client->control >= 0 &&
	    raw_syscall(SYS_ppoll, &hangup, 1, &(struct timespec){ 0 }, NULL, 0) > 0)
		fd_release(&client->control);
	if (client->control < 0 && !load_relaxed(&client->state->removed))
		reconnect(client);
}

int client_check_daemon(struct client *client)
{
	int control;

	/* Whoever holds the lock has just checked, and may be waiting for a stopped daemon. */
	if (pthread_mutex_trylock(&client->control_lock))
		return -1;
	check_daemon_locked(client);
	control = client->control;
	pthread_mutex_unlock(&client->control_lock);
	return control;
}

int client_call(struct client *client, struct control_request *request,
		const struct control_fds *sent, struct control_reply *reply,
		struct control_fds *received)
{
	int error;

	pthread_mutex_lock(&client->control_lock);
	check_daemon_locked(client);
	error = control_call(client->control, request, sent, reply, received);
	if (error == -EPIPE && client->refusal.text[0])
		reply->reason = client->refusal;
	pthread_mutex_unlock(&client->control_lock);
	if (error == -EPIPE && load_relaxed(&client->state->removed))
		return -ENODEV;
	return report(error == -EPIPE ? -EIO : error, &reply->reason);
}

int client_tell(struct client *client, enum control_op op, uint32_t number, uint32_t device)
{
	struct control_reply reply;

	return client_call(
		client, &(struct control_request){ .op = op, .number = number, .device = device },
		NULL, &reply, NULL);
}

static bool blank_if_shared_with_parent(const struct mapping *mapping, void *context)
{
	static const char prefix[] = "/memfd:uroce-";

	if (!strncmp(mapping->name, prefix, sizeof(prefix) - 1))
		raw_syscall(SYS_mmap, mapping->start, mapping->end - mapping->start,
			    PROT_READ | PROT_WRITE,
			    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	return true;
}

void client_forget_in_child(bool was_attached)
{
	fd_release_all(); /* first, as reading the mappings takes a descriptor */
	if (was_attached)
		maps_visit(blank_if_shared_with_parent, NULL);
}

void client_detach(struct client *client)
{
	int *fds[] = { &client->control, &client->lease, &client->file_fd, &client->wake_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fd_release(fds[i]);
	directory_close(&client->directory);
	state_unmap(client->state);
	memory_unmap(client->file, sizeof(*client->file));
}

static int acquire_resources(struct client *client, struct reason *reason)
{
	client->lease = directory_lock(&client->directory, LEASE_FILE, LOCK_SH);
	client->file_fd = memory_file("uroce-objects", sizeof(*client->file));
	client->wake_fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (client->file_fd == -EFBIG)
		return because(
			reason, EFBIG,
			"files may not be as large as ours, which are sparse; raise `ulimit -f`");
	if (client->lease < 0 || client->file_fd < 0 || client->wake_fd < 0)
		return because(reason, EMFILE, "out of file descriptors; raise `ulimit -n`");
	client->file = memory_map(client->file_fd, 0, sizeof(*client->file));
	if (!client->file)
		return because(reason, ENOMEM, "out of address space; raise `ulimit -v`");
	return 0;
}

static int find_host(struct client *client, struct reason *reason)
{
	int host = state_choose_host(client->state, control_host(), reason);
	int error = host < 0 ? host : state_check_host_runs(client->state, host, reason);

	if (error)
		return error;
	client->host = host;
	client->boot_id = load_acquire(&client->state->hosts[host].boot_id);
	return 0;
}

static int attach(struct client *client, struct control_reply *reply)
{
	int error = directory_open(&client->directory, false, &reply->reason);

	if (error || (error = acquire_resources(client, &reply->reason)))
		return error;
	client->control = connect_to_daemon(&client->directory, &reply->reason);
	if (client->control < 0)
		return client->control;
	error = directory_map_state(&client->directory, &client->state, &reply->reason);
	if (error || (error = find_host(client, &reply->reason)) ||
	    (error = introduce(client, client->control, NEW_SLOT, reply)))
		return error;
	client->slot = reply->number;
	lease_mark_process(client->lease, client->slot);
	return 0;
}

int client_attach(struct client *client)
{
	struct control_reply reply = { 0 };
	int error;

	client->control = client->lease = client->file_fd = client->port_keeper = -1;
	client->wake_fd = -1;
	pthread_mutex_init(&client->control_lock, NULL);
	error = attach(client, &reply);
	if (error)
		client_detach(client);
	return error ? report(error, &reply.reason) : 0;
}

/* The daemon cannot tell that descriptors did not arrive, and would keep the lane for us. */
static int check_room_for_socket(const struct client *client)
{
	struct control_fds spare = {
		2, { fd_own_duplicate(client->wake_fd), fd_own_duplicate(client->wake_fd) }
	};
	bool room = spare.fds[1] >= 0 || !device_on_wire(&client->state->devices[0]);

	control_fds_release(&spare);
	return room ? 0 : refuse(EMFILE, "out of file descriptors; raise `ulimit -n`");
}

int client_add_lane(struct client *client, int file_fd, int *socket)
{
	struct control_request request = { .op = CONTROL_ADD_LANE, .number = NEW_SLOT };
	struct control_reply reply;
	struct control_fds received;
	int error = check_room_for_socket(client);

	if (error || (error = client_call(client, &request, &(struct control_fds){ 1, { file_fd } },
					  &reply, &received)))
		return error;
	pthread_mutex_lock(&client->control_lock);
	if (client->port_keeper < 0)
		client->port_keeper = received.fds[1];
	else
		fd_release(&received.fds[1]);
	client->lanes[client->lane_count].number = reply.number;
	client->lanes[client->lane_count++].file_fd = file_fd;
	pthread_mutex_unlock(&client->control_lock);
	*socket = received.fds[0];
	return (int)reply.number;
}

void client_wake_all(struct client *client)
{
	int fd = directory_post(&client->directory, CONTROL_WAKE_ALL, 0);

	fd_release(&fd);
	eventfd_signal(client->wake_fd);
}

void client_check_power(const struct client *client)
{
	if (load_acquire(&client->state->hosts[client->host].boot_id) == client->boot_id)
		return;
	kill(getpid(), SIGKILL);
	raw_syscall(SYS_exit_group, 128 + SIGKILL); /* the first process of a PID namespace */
}

void client_give_up_port(struct client *client)
{
	fd_release(&client->port_keeper);
}
