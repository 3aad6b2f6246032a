/* Makes a socket pair to the daemon pass for an RDMA netlink socket. */
#include <linux/netlink.h>

#include "preload/wrap.h"
#include "uapi/uapi.h"

static bool is_netlink(int fd)
{
	struct file *file = file_get(fd);
	bool netlink = file && file->ops->netlink;

	file_put(file);
	return netlink;
}

static void give_address(void *address, socklen_t *length, uint32_t port)
{
	struct sockaddr_nl netlink = { .nl_family = AF_NETLINK, .nl_pid = port };

	if (!address)
		return;
	memcpy(address, &netlink, min_u64(*length, sizeof(netlink)));
	*length = sizeof(netlink);
}

WRAP(int, socket, (int family, int type, int protocol))
{
	if (unlikely(family == AF_NETLINK && protocol == NETLINK_RDMA))
		return (int)to_libc(netlink_open(type));
	return NEXT(socket)(family, type, protocol);
}

WRAP(int, bind, (int fd, const void *address, socklen_t length))
{
	return is_netlink(fd) ? 0 : NEXT(bind)(fd, address, length);
}

WRAP(int, getsockname, (int fd, void *address, socklen_t *length))
{
	if (!is_netlink(fd))
		return NEXT(getsockname)(fd, address, length);
	give_address(address, length, getpid());
	return 0;
}

WRAP(int, setsockopt, (int fd, int level, int name, const void *value, socklen_t length))
{
	if (level == SOL_NETLINK && is_netlink(fd))
		return 0;
	return NEXT(setsockopt)(fd, level, name, value, length);
}

/* A connected socket of this type ignores the address in sendto() and sendmsg(), as we need. */

WRAP(ssize_t, recvfrom,
     (int fd, void *buffer, size_t size, int flags, void *address, socklen_t *length))
{
	if (likely(!address || !is_netlink(fd)))
		return NEXT(recvfrom)(fd, buffer, size, flags, address, length);
	give_address(address, length, 0);
	return NEXT(recvfrom)(fd, buffer, size, flags, NULL, NULL);
}

WRAP(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags))
{
	socklen_t room;
	ssize_t result;

	if (likely(!is_netlink(fd)))
		return NEXT(recvmsg)(fd, message, flags);
	room = message->msg_namelen;
	result = NEXT(recvmsg)(fd, message, flags);
	message->msg_namelen = room;
	give_address(message->msg_name, &message->msg_namelen, 0);
	return result;
}
