/* The interfaces that the daemon answers: RDMA netlink, user MADs and the counter files. */
#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <sys/sysmacros.h>

#include "base/guard.h"
#include "client/client.h"
#include "uapi/relay.h"
#include "uapi/uapi.h"

#define MAX_AGENTS 32

int relay_socket_pair(int flags, int ends[2])
{
	/* ThreadSanitizer does not see raw_close(), and would take a reused number for a race. */
	int error =
		(int)raw_syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);

	if (error)
		return error;
	if (flags & O_NONBLOCK)
		raw_syscall(SYS_fcntl, ends[0], F_SETFL, O_NONBLOCK);
	if (!(flags & O_CLOEXEC))
		raw_syscall(SYS_fcntl, ends[0], F_SETFD, 0);
	return 0;
}

static int open_relay(enum control_op op, unsigned int device, int flags)
{
	int ends[2], error = relay_socket_pair(flags, ends);

	if (error)
		return error;
	error = daemon_call_once(&(struct control_request){ .op = op, .device = device },
				 &(struct control_fds){ 1, { ends[1] } });
	raw_close(ends[1]);
	if (error)
		raw_close(ends[0]);
	return error ? error : ends[0];
}

int netlink_open(int type)
{
	static const struct file_ops ops = { .netlink = true };
	/* socket()'s flags have the values of open()'s. */
	int fd = open_relay(CONTROL_OPEN_NLDEV, 0, type & (SOCK_CLOEXEC | SOCK_NONBLOCK));

	if (fd < 0)
		return fd == -EMFILE ? fd : -EPROTONOSUPPORT;
	return file_install(fd, file_create(&ops, sizeof(struct file), NULL));
}

struct umad_file {
	struct file file;
	uint32_t agents; /* a bit for each identifier in use */
};

/* Any class is accepted, even on QP0, which RoCE lacks: perfquery gives up without it. */
static int register_agent(struct umad_file *umad, void *request)
{
	uint32_t id;

	if (umad->agents == UINT32_MAX)
		return -ENOMEM;
	id = __builtin_ctz(~umad->agents);
	if (guard_copy(request, &id, sizeof(id)))
		return -EFAULT;
	umad->agents |= 1U << id;
	return 0;
}

static int umad_ioctl(struct file *file, unsigned long request, void *argument)
{
	struct umad_file *umad = (struct umad_file *)file;
	uint32_t id;

	switch ((uint32_t)request) {
	case IB_USER_MAD_ENABLE_PKEY:
		return 0;
	case IB_USER_MAD_REGISTER_AGENT:
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent(umad, argument);
	case IB_USER_MAD_UNREGISTER_AGENT:
		if (guard_copy(&id, argument, sizeof(id)))
			return -EFAULT;
		if (id >= MAX_AGENTS || !(umad->agents >> id & 1))
			return -EINVAL;
		umad->agents &= ~(1U << id);
		return 0;
	default:
		return -ENOTTY;
	}
}

int umad_open(unsigned int device, int flags)
{
	static const struct file_ops ops = { .ioctl = umad_ioctl };
	int fd = open_relay(CONTROL_OPEN_UMAD, device, flags);
	struct file *file;

	if (fd < 0)
		return fd;
	file = file_create(&ops, sizeof(struct umad_file), NULL);
	if (file)
		file->rdev = makedev(INFINIBAND_MAJOR, UMAD_MINOR_BASE + device);
	return file_install(fd, file);
}

int counter_files_refresh(void)
{
	/* With no daemon the file is stale, and an error is better than an old value. */
	return daemon_call_once(&(struct control_request){ .op = CONTROL_REFRESH_COUNTERS }, NULL)
		       ? -EIO
		       : 0;
}

static int refresh_counter(struct file *file)
{
	return counter_files_refresh();
}

int counter_file_follow(int fd)
{
	static const struct file_ops ops = { .refresh = refresh_counter };
	int error = counter_files_refresh();

	return error ? error : file_track(fd, file_create(&ops, sizeof(struct file), NULL));
}
