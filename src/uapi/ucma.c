/*
 * /dev/infiniband/rdma_cm. The daemon carries out the commands; this file moves their bytes to and
 * from the program. The descriptor is a socket that the daemon keeps readable while events wait.
 */
#include <fcntl.h>
#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>
#include <sys/sysmacros.h>
#include <sys/timerfd.h>

#include "base/guard.h"
#include "engine/datapath.h"
#include "uapi/relay.h"
#include "uapi/uapi.h"

#define MAX_OPTION_SIZE 128
#define RECHECK_INTERVAL (100 * MILLISECOND)

struct ucma_file {
	struct file file;
	uint32_t channel;
	bool event_due; /* a command has yet to be answered by one */
};

struct command {
	struct rdma_ucm_cmd_hdr header;
	union {
		uint64_t response;
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_migrate_id migrate_id;
	};
};

static const struct file_ops ucma_ops;

/* The daemon can follow neither a pointer of ours nor a descriptor. */
static int resolve_references(struct control_request *request)
{
	struct command *command = (struct command *)request->data;
	struct file *source;
	uint32_t size;

	if (command->header.cmd == RDMA_USER_CM_CMD_SET_OPTION) {
		size = min_u64(command->set_option.optlen, MAX_OPTION_SIZE);
		request->length = sizeof(command->header) + sizeof(command->set_option) + size;
		return guard_copy(&command->set_option + 1,
				  u64_to_pointer(command->set_option.optval), size);
	}
	if (command->header.cmd != RDMA_USER_CM_CMD_MIGRATE_ID)
		return 0;
	source = file_get((int)command->migrate_id.fd);
	if (!source)
		return -ENOENT;
	command->migrate_id.fd =
		source->ops == &ucma_ops ? ((struct ucma_file *)source)->channel : 0;
	file_put(source);
	return 0;
}

static int forward(struct ucma_file *ucma, struct control_request *request)
{
	const struct command *command = (struct command *)request->data;
	uint64_t response = command->header.cmd == RDMA_USER_CM_CMD_CREATE_ID
				    ? command->create_id.response
				    : command->response;
	struct control_reply reply;
	int error, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = process_call(ucma->file.process, request, NULL, &reply, NULL);
	pthread_setcancelstate(cancel_state, NULL);
	if (error)
		return error;
	return guard_copy(u64_to_pointer(response), reply.data,
			  min_u64(reply.length, command->header.out));
}

static bool is_answered_by_event(const struct command *command)
{
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_ACCEPT: /* without parameters, it is a client's last word */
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

/*
 * The channel has died with the daemon. A thread that only watches over connections would take an
 * error as the program's end, so it waits for as long as they last.
 */
static int outwait_connections(struct ucma_file *ucma)
{
	const struct timespec interval = timespec_from(RECHECK_INTERVAL);
	int timer = fd_own(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	volatile int error = -EIO;
	uint64_t ticks;

	pthread_cleanup_push(release_timer, &timer);
	if (!timerfd_settime(timer, 0, &(struct itimerspec){ interval, interval }, NULL))
		while (error == -EIO && !load_relaxed(&ucma->event_due) &&
		       process_has_connections(ucma->file.process))
			error = read(timer, &ticks, sizeof(ticks)) < 0 ? -errno : -EIO;
	pthread_cleanup_pop(true);
	return error;
}

/* A real wait on the descriptor obeys O_NONBLOCK, signals and cancellation as the kernel's does. */
static int get_event(struct ucma_file *ucma, int fd, struct control_request *request)
{
	int error;
	char byte;

	do {
		if (raw_syscall(SYS_recvfrom, fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT, NULL, NULL) <
		    0) {
			if (blocks(fd))
				datapath_about_to_block(ucma->file.process);
			if (recv(fd, &byte, 1, MSG_PEEK) < 0 && errno != ECONNRESET)
				return -errno;
		}
		error = forward(ucma, request);
		if (!error)
			store_relaxed(&ucma->event_due, false);
	} while (error == -EAGAIN);
	return error == -EIO && blocks(fd) ? outwait_connections(ucma) : error;
}

static ssize_t ucma_write(struct file *file, int fd, const void *buffer, size_t length)
{
	struct ucma_file *ucma = (struct ucma_file *)file;
	struct control_request request = { .op = CONTROL_CM_COMMAND,
					   .number = ucma->channel,
					   .length = min_u64(length, CONTROL_DATA_SIZE) };
	const struct rdma_ucm_cmd_hdr *header = (struct rdma_ucm_cmd_hdr *)request.data;
	int error = file_check_owner(file);

	if (error || (error = guard_copy(request.data, buffer, request.length)))
		return error;
	if (length < sizeof(*header) || header->in + sizeof(*header) > length)
		return -EINVAL;
	if (is_answered_by_event((struct command *)request.data))
		store_relaxed(&ucma->event_due, true);
	error = resolve_references(&request);
	if (!error)
		error = header->cmd == RDMA_USER_CM_CMD_GET_EVENT ? get_event(ucma, fd, &request)
								  : forward(ucma, &request);
	return error ? error : (ssize_t)length;
}

static ssize_t ucma_read(struct file *file, int fd, void *buffer, size_t length)
{
	return -EINVAL;
}

static void ucma_release(struct file *file)
{
	process_tell(file->process, CONTROL_CLOSE_CM, ((struct ucma_file *)file)->channel, 0);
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
	error = process_call(process, &(struct control_request){ .op = CONTROL_OPEN_CM },
			     &(struct control_fds){ 2, { ends[1], ends[0] } }, &reply, NULL);
	raw_close(ends[1]);
	if (error) {
		raw_close(ends[0]);
		return error;
	}
	ucma = file_create(&ucma_ops, sizeof(*ucma), process);
	if (ucma) {
		ucma->channel = reply.number;
		ucma->file.rdev = makedev(MISC_MAJOR, RDMA_CM_MINOR);
	}
	return file_install(ends[0], (struct file *)ucma);
}
