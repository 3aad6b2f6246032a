#include "link/groups.h"

#include <sys/epoll.h>

#include "base/fd.h"
#include "link/sockets.h"

static int subscribe(int socket, uint32_t ifindex, const union ibv_gid *group)
{
	struct group_req request = { .gr_interface = ifindex };

	gid_to_sockaddr(group, 0, (union ip_address *)&request.gr_group);
	return (int)raw_syscall(SYS_setsockopt, socket, gid_is_ipv4(group) ? SOL_IP : SOL_IPV6,
				MCAST_JOIN_GROUP, &request, sizeof(request));
}

static int bind_to_group(int socket, const struct device *device, const union ibv_gid *group)
{
	bool bond = device->form == FORM_BOND;
	union ip_address address;
	socklen_t length = gid_to_sockaddr(group, ROCE_UDP_PORT, &address);
	int error;

	if (!gid_is_ipv4(group))
		address.v6.sin6_scope_id = bond ? device->members[0].ifindex : device->ifindex;
	error = (int)raw_syscall(SYS_bind, socket, &address, length);
	for (uint32_t i = 0; !error && i < (bond ? device->member_count : 1); i++)
		error = subscribe(socket, bond ? device->members[i].ifindex : device->ifindex,
				  group);
	return error;
}

int link_join(struct link *link, unsigned int device, const union ibv_gid *group,
	      struct reason *reason)
{
	int socket = socket_for_receiving(gid_is_ipv4(group) ? AF_INET : AF_INET6);
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = (uint32_t)socket };
	union ibv_gid on_wire = *group;
	int error;

	if (group_needs_alias(group)) {
		group_warn_of_alias(group);
		group_toggle_alias(&on_wire);
		event.data.u64 |= ALIASED_GROUP;
	}
	error = socket < 0 ? socket
			   : bind_to_group(socket, &link->state->devices[device], &on_wire);
	if (!error && link->udp.multicast < 0)
		link->udp.multicast = fd_own(epoll_create1(EPOLL_CLOEXEC));
	if (!error && epoll_ctl(link->udp.multicast, EPOLL_CTL_ADD, socket, &event))
		error = -errno;
	if (!error)
		return socket;
	fd_release(&socket);
	return because(reason, -error,
		       "cannot join group %s: %s; check `ulimit -n` and the interface",
		       gid_format(group).text, strerror(-error));
}

void link_leave(struct link *link, int *socket)
{
	if (*socket >= 0)
		epoll_ctl(link->udp.multicast, EPOLL_CTL_DEL, *socket, NULL);
	fd_release(socket);
}
