#include "control/protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/fd.h"

union rights {
	char bytes[CMSG_SPACE(CONTROL_MAX_FDS * sizeof(int))];
	struct cmsghdr header;
};

static const char *fixed_host;

void control_set_host(const char *name)
{
	fixed_host = name;
}

const char *control_host(void)
{
	const char *name = fixed_host ? fixed_host : getenv(HOST_VARIABLE);

	return name ? name : "";
}

int control_send(int socket, const void *message, size_t size, const struct control_fds *fds)
{
	struct iovec vector = { (void *)message, size };
	struct msghdr header = { .msg_iov = &vector, .msg_iovlen = 1 };
	union rights rights = { 0 };
	ssize_t sent;

	if (fds && fds->count) {
		rights.header.cmsg_len = CMSG_LEN(fds->count * sizeof(int));
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&rights.header), fds->fds, fds->count * sizeof(int));
		header.msg_control = &rights;
		header.msg_controllen = CMSG_SPACE(fds->count * sizeof(int));
	}
	do
		sent = raw_sendmsg(socket, &header, 0);
	while (sent == -EINTR);
	return sent < 0 ? (int)sent : 0;
}

int control_post(int socket, enum control_op op, uint32_t number)
{
	struct control_request request = { .version = STATE_VERSION, .op = op, .number = number };

	return control_send(socket, &request, offsetof(struct control_request, data), NULL);
}

static void take_fds(const struct msghdr *header, struct control_fds *fds)
{
	const struct cmsghdr *rights = CMSG_FIRSTHDR(header);

	if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
		return;
	fds->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(fds->fds, CMSG_DATA(rights), fds->count * sizeof(int));
	for (unsigned int i = 0; i < fds->count; i++)
		fds->fds[i] = fd_own(fds->fds[i]);
}

int control_receive(int socket, void *message, size_t size, struct control_fds *fds, int flags)
{
	struct iovec vector = { message, size };
	union rights rights;
	struct msghdr header = { .msg_iov = &vector,
				 .msg_iovlen = 1,
				 .msg_control = fds ? &rights : NULL,
				 .msg_controllen = fds ? sizeof(rights) : 0 };
	ssize_t received;

	if (fds)
		*fds = (struct control_fds){ 0, { -1, -1, -1, -1 } };
	do
		received = raw_recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
	while (received == -EINTR);
	if (received <= 0)
		return received ? (int)received : -EPIPE;
	memset((char *)message + received, 0, size - received);
	if (!fds)
		return 0;
	take_fds(&header, fds);
	if (!(header.msg_flags & MSG_CTRUNC))
		return 0;
	control_fds_release(fds);
	return -EMFILE;
}

void control_fds_release(struct control_fds *fds)
{
	while (fds->count)
		fd_release(&fds->fds[--fds->count]);
}

/* The daemon cannot look the name up, since it may be in another PID namespace. */
static void put_program_name(struct control_request *request)
{
	int fd = (int)raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/comm", O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? fd : raw_read(fd, request->data, COMMAND_SIZE);

	if (length > 0)
		request->data[length - 1] = '\0'; /* in place of the closing newline */
	else
		prctl(PR_GET_NAME, request->data);
	if (fd >= 0)
		raw_close(fd);
	request->length = COMMAND_SIZE;
}

int control_call(int socket, struct control_request *request, const struct control_fds *sent,
		 struct control_reply *reply, struct control_fds *received)
{
	int error;

	request->version = STATE_VERSION;
	copy_string(request->host, sizeof(request->host), control_host());
	if (request->op == CONTROL_ATTACH)
		put_program_name(request);
	error = control_send(socket, request,
			     offsetof(struct control_request, data) + request->length, sent);
	if (!error)
		error = control_receive(socket, reply, sizeof(*reply), received, 0);
	/* A daemon that has hung up on us may have left a reply that says why. */
	if (error == -EPIPE || error == -ECONNRESET)
		error = control_receive(socket, reply, sizeof(*reply), received, MSG_DONTWAIT);
	if (error == -EMFILE || error == -ETOOMANYREFS)
		return because(&reply->reason, EMFILE,
			       "out of file descriptors; raise `ulimit -n`");
	if (error)
		return because(
			&reply->reason, EPIPE,
			"the daemon is gone; any uroce command, such as `uroce status`, starts a new one");
	reply->reason.text[sizeof(reply->reason.text) - 1] = '\0';
	reply->length = min_u64(reply->length, sizeof(reply->data));
	return reply->error;
}
