/*
 * /dev/infiniband/rdma_cm. The daemon carries out the commands; this file moves their bytes to and
 * from the program. The descriptor is a socket that the daemon keeps readable while events wait.
 */
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>

#include "base/guard.h"
#include "check/checker.h"
#include "objects/process.h"
#include "progress/polling.h"
#include "uapi/relay.h"
#include "uapi/uapi.h"
#include "uapi/ucma_removal.h"

#define MAX_OPTION_SIZE 128
#define RECHECK_INTERVAL (100 * MILLISECOND)

struct ucma_file {
	struct file file;
	uint32_t channel;
	bool event_due; /* the program waits for the event that answers a command */
	pthread_mutex_t
		lock; /* held across a command, so that `ids` changes in the daemon's order */
	struct ucma_ids ids;
	struct ucma_removal removal;
};

struct command {
	struct rdma_ucm_cmd_hdr header;
	union {
		uint64_t response;
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_migrate_id migrate_id;
	};
};

static const struct file_ops ucma_ops;

_Static_assert(sizeof(struct cm_reply) <= CONTROL_DATA_SIZE, "a control reply holds a cm_reply");

static bool devices_are_gone(const struct ucma_file *ucma)
{
	return client_devices_are_gone(&ucma->file.process->client);
}

static int ask_daemon(struct ucma_file *ucma, struct control_request *request,
		      struct cm_reply *reply)
{
	const struct command *command = (struct command *)request->data;
	struct control_reply answer = { 0 };
	int error = client_call(&ucma->file.process->client, request, NULL, &answer, NULL);

	memcpy(reply, answer.data, sizeof(*reply));
	reply->length = min_u64(reply->length, sizeof(reply->response));
	for (uint32_t i = 0; i < min_u64(reply->record_count, ARRAY_SIZE(reply->records)); i++)
		ucma_ids_update(&ucma->ids, &reply->records[i]);
	/* A program takes the identifier as gone even if the daemon is dead. */
	if (command->header.cmd == RDMA_USER_CM_CMD_DESTROY_ID &&
	    (!error || (error == -EIO && !devices_are_gone(ucma))))
		ucma_ids_forget(&ucma->ids, command->destroy_id.id);
	return error;
}

static int serve_after_removal(struct ucma_file *ucma, int fd, const struct command *command,
			       struct cm_reply *reply)
{
	void *response = reply->response;

	if (!ucma->removal.begun)
		ucma_removal_begin(&ucma->removal, &ucma->ids, fd);
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_GET_EVENT:
		reply->length = sizeof(struct rdma_ucm_event_resp);
		return ucma_removal_get_event(&ucma->removal, &ucma->ids, fd, response);
	case RDMA_USER_CM_CMD_DESTROY_ID:
		reply->length = sizeof(struct rdma_ucm_destroy_id_resp);
		return ucma_removal_destroy_id(&ucma->removal, &ucma->ids, fd,
					       command->destroy_id.id, response);
	case RDMA_USER_CM_CMD_CREATE_ID:
	case RDMA_USER_CM_CMD_BIND_IP:
	case RDMA_USER_CM_CMD_BIND:
	case RDMA_USER_CM_CMD_RESOLVE_IP:
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		return -ENODEV;
	default: /* Linux's error for an identifier whose device was removed */
		return -ENXIO;
	}
}

static uint64_t element_to_destroy(const struct ucma_file *ucma, const struct command *command)
{
	const struct ucma_id *id = command->header.cmd == RDMA_USER_CM_CMD_DESTROY_ID
					   ? ucma_ids_find(&ucma->ids, command->destroy_id.id)
					   : NULL;

	return id ? id->record.uid : 0;
}

static void tell_checker(const struct command *command, uint64_t destroyed, const void *response)
{
	if (command->header.cmd == RDMA_USER_CM_CMD_GET_EVENT)
		checker_note_event(((const struct rdma_ucm_event_resp *)response)->uid);
	else if (destroyed)
		checker_note_id_destroyed(
			destroyed,
			((const struct rdma_ucm_destroy_id_resp *)response)->events_reported);
}

static int serve_locked(struct ucma_file *ucma, int fd, struct control_request *request)
{
	const struct command *command = (struct command *)request->data;
	uint64_t response = command->header.cmd == RDMA_USER_CM_CMD_CREATE_ID
				    ? command->create_id.response
				    : command->response;
	uint64_t destroyed = checker_is_on() ? element_to_destroy(ucma, command) : 0;
	struct cm_reply reply;
	int error, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = devices_are_gone(ucma) ? -ENODEV : ask_daemon(ucma, request, &reply);
	if (error && devices_are_gone(ucma))
		error = serve_after_removal(ucma, fd, command, &reply);
	pthread_setcancelstate(cancel_state, NULL);
	if (error)
		return error;
	if (checker_is_on())
		tell_checker(command, destroyed, reply.response);
	return guard_copy(u64_to_pointer(response), reply.response,
			  min_u64(reply.length, command->header.out));
}

static int serve(struct ucma_file *ucma, int fd, struct control_request *request)
{
	int error;

	pthread_mutex_lock(&ucma->lock);
	error = serve_locked(ucma, fd, request);
	pthread_mutex_unlock(&ucma->lock);
	return error;
}

/* The daemon cannot follow our pointer, so the value travels behind the command. */
static int set_option(struct ucma_file *ucma, int fd, struct control_request *request)
{
	struct command *command = (struct command *)request->data;
	uint32_t size = min_u64(command->set_option.optlen, MAX_OPTION_SIZE);
	int error = guard_copy(&command->set_option + 1, u64_to_pointer(command->set_option.optval),
			       size);

	request->length = sizeof(command->header) + sizeof(command->set_option) + size;
	return error ? error : serve(ucma, fd, request);
}

/* The daemon knows the old channel by its number, not by our descriptor. */
static int migrate_between(struct ucma_file *from, struct ucma_file *to, int fd,
			   struct control_request *request)
{
	struct command *command = (struct command *)request->data;
	struct ucma_file *first = from->channel < to->channel ? from : to;
	struct ucma_file *second = first == from ? to : from;
	int error;

	command->migrate_id.fd = from->channel;
	if (from == to)
		return serve(to, fd, request);
	pthread_mutex_lock(&first->lock);
	pthread_mutex_lock(&second->lock);
	error = serve_locked(to, fd, request);
	if (!error || error == -EFAULT) /* it has moved, even if the response was not delivered */
		ucma_ids_forget(&from->ids, command->migrate_id.id);
	pthread_mutex_unlock(&second->lock);
	pthread_mutex_unlock(&first->lock);
	return error;
}

static int migrate_id(struct ucma_file *ucma, int fd, struct control_request *request)
{
	struct file *source = file_get((int)((struct command *)request->data)->migrate_id.fd);
	int error = -EINVAL;

	if (!source)
		return -ENOENT;
	if (source->ops == &ucma_ops && source->process == ucma->file.process)
		error = migrate_between((struct ucma_file *)source, ucma, fd, request);
	file_put(source);
	return error;
}

static bool is_answered_by_event(const struct command *command)
{
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_ACCEPT: /* without parameters, it only sends the client's RTU */
		return command->accept.conn_param.valid;
	case RDMA_USER_CM_CMD_RESOLVE_IP:
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
	case RDMA_USER_CM_CMD_RESOLVE_ROUTE:
	case RDMA_USER_CM_CMD_CONNECT:
	case RDMA_USER_CM_CMD_DISCONNECT:
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
	case RDMA_USER_CM_CMD_JOIN_MCAST:
		return true;
	default:
		return false;
	}
}

static bool blocks(int fd)
{
	return !(raw_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static void release_timer(void *timer)
{
	fd_release(timer);
}

/* A time of 0 is for ever. Like the kernel's wait, it obeys signals and cancellation. */
static int sleep_interruptibly(uint64_t time)
{
	int timer = fd_own(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	volatile int error = -EIO;
	uint64_t ticks;

	pthread_cleanup_push(release_timer, &timer);
	if (!timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = timespec_from(time) },
			     NULL))
		error = read(timer, &ticks, sizeof(ticks)) < 0 ? -errno : 0;
	pthread_cleanup_pop(true);
	return error;
}

/*
 * The channel has died with the daemon. A program's event thread usually exits on an error, which
 * would end connections that still work, so it waits for as long as they last. Returns -EAGAIN if
 * the devices are removed meanwhile.
 */
static int wait_for_connections_to_end(const struct ucma_file *ucma)
{
	int error = 0;

	while (!error && !load_relaxed(&ucma->event_due) && !devices_are_gone(ucma) &&
	       engine_has_connections(&ucma->file.process->engine))
		error = sleep_interruptibly(RECHECK_INTERVAL);
	if (error)
		return error;
	return devices_are_gone(ucma) ? -EAGAIN : -EIO;
}

/* A real wait on the descriptor obeys O_NONBLOCK, signals and cancellation as the kernel's does. */
static int wait_until_readable(struct ucma_file *ucma, int fd)
{
	char byte;

	if (raw_syscall(SYS_recvfrom, fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT, NULL, NULL) >= 0)
		return 0;
	if (blocks(fd))
		polling_about_to_block(&ucma->file.process->engine);
	return recv(fd, &byte, 1, MSG_PEEK) < 0 && errno != ECONNRESET ? -errno : 0;
}

static int get_event(struct ucma_file *ucma, int fd, struct control_request *request)
{
	/* DEVICE_REMOVAL is there for whoever has seen DEVICE_FATAL, even before the handover. */
	int error = devices_are_gone(ucma) ? serve(ucma, fd, request) : -EAGAIN;

	while (error == -EAGAIN) {
		error = wait_until_readable(ucma, fd);
		if (error)
			return error;
		error = serve(ucma, fd, request);
		if (error == -EIO && blocks(fd))
			error = wait_for_connections_to_end(ucma);
	}
	/* No event will come. With EAGAIN, a poll loop would spin on the hung-up socket. */
	if (error == -EPIPE)
		return blocks(fd) ? sleep_interruptibly(0) : -ENODEV;
	if (!error)
		store_relaxed(&ucma->event_due, false);
	return error;
}

static int dispatch(struct ucma_file *ucma, int fd, struct control_request *request)
{
	switch (((struct command *)request->data)->header.cmd) {
	case RDMA_USER_CM_CMD_GET_EVENT:
		return get_event(ucma, fd, request);
	case RDMA_USER_CM_CMD_SET_OPTION:
		return set_option(ucma, fd, request);
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		return migrate_id(ucma, fd, request);
	default:
		return serve(ucma, fd, request);
	}
}

static ssize_t ucma_write(struct file *file, int fd, const void *buffer, size_t length)
{
	struct ucma_file *ucma = (struct ucma_file *)file;
	struct control_request request = { .op = CONTROL_CM_COMMAND,
					   .number = ucma->channel,
					   .length = min_u64(length, CONTROL_DATA_SIZE) };
	const struct command *command = (struct command *)request.data;
	int error = file_check_owner(file);

	if (error || (error = guard_copy(request.data, buffer, request.length)))
		return error;
	if (length < sizeof(command->header) ||
	    command->header.in + sizeof(command->header) > length)
		return -EINVAL;
	if (is_answered_by_event(command))
		store_relaxed(&ucma->event_due, true);
	error = dispatch(ucma, fd, &request);
	return error ? error : (ssize_t)length;
}

static ssize_t ucma_read(struct file *file, int fd, void *buffer, size_t length)
{
	return -EINVAL;
}

static void ucma_release(struct file *file)
{
	struct ucma_file *ucma = (struct ucma_file *)file;

	client_tell(&file->process->client, CONTROL_CLOSE_CM, ucma->channel, 0);
	ucma_removal_end(&ucma->removal);
	ucma_ids_free(&ucma->ids);
}

static const struct file_ops ucma_ops = { .write = ucma_write,
					  .read = ucma_read,
					  .release = ucma_release };

int ucma_open(int flags)
{
	struct control_reply reply;
	struct process *process;
	struct ucma_file *ucma;
	int ends[2], error = process_get(&process);

	if (error || (error = relay_socket_pair(flags, ends)))
		return error;
	checker_start(process);
	error = client_call(&process->client, &(struct control_request){ .op = CONTROL_OPEN_CM },
			    &(struct control_fds){ 2, { ends[1], ends[0] } }, &reply, NULL);
	raw_close(ends[1]);
	if (error) {
		raw_close(ends[0]);
		return error;
	}
	ucma = file_create(&ucma_ops, sizeof(*ucma), process);
	if (ucma) {
		ucma->channel = reply.number;
		pthread_mutex_init(&ucma->lock, NULL);
		ucma_ids_init(&ucma->ids);
		ucma->file.rdev = makedev(MISC_MAJOR, RDMA_CM_MINOR);
	}
	return file_install(ends[0], (struct file *)ucma);
}
