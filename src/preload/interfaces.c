#include "preload/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "preload/cluster.h"
#include "preload/wrap.h"

#define INTERFACE_FLAGS (IFF_UP | IFF_RUNNING | IFF_MULTICAST)

struct interface {
	struct ifaddrs entry;
	char name[IF_NAMESIZE];
	union ip_address address, netmask;
};

/* What getifaddrs() returns: ours, followed by libc's. */
struct interface_list {
	struct interface ours[MAX_HOST_DEVICES];
	struct ifaddrs *real;
};

/* As the first entry's ifa_data, it tells our lists from libc's. */
static uint64_t list_mark[32];

static void describe(struct interface *interface, unsigned int adapter)
{
	union ibv_gid address = host_address(cluster_view()->own, adapter);
	union ibv_gid netmask = gid_from_ipv4(&(uint32_t){ htobe32(HOST_NETMASK) });

	snprintf(interface->name, IF_NAMESIZE, HOST_INTERFACE "%u", adapter % MAX_HOST_DEVICES);
	gid_to_sockaddr(&address, 0, &interface->address);
	gid_to_sockaddr(&netmask, 0, &interface->netmask);
	interface->entry = (struct ifaddrs){ .ifa_name = interface->name,
					     .ifa_flags = INTERFACE_FLAGS,
					     .ifa_addr = &interface->address.any,
					     .ifa_netmask = &interface->netmask.any };
}

static bool find_interface(const char *name, struct interface *interface)
{
	const struct host_entry *own = cluster_own_host();

	for (unsigned int adapter = 0; own && name && adapter < own->adapters; adapter++) {
		describe(interface, adapter);
		if (!strncmp(name, interface->name, IF_NAMESIZE))
			return true;
	}
	return false;
}

WRAP(int, getifaddrs, (struct ifaddrs * *result))
{
	const struct host_entry *own = cluster_own_host();
	struct interface_list *list;

	if (likely(!own))
		return NEXT(getifaddrs)(result);
	list = calloc(1, sizeof(*list));
	if (!list || NEXT(getifaddrs)(&list->real)) {
		free(list);
		return -1;
	}
	*result = list->real;
	for (unsigned int adapter = own->adapters; adapter--;) {
		describe(&list->ours[adapter], adapter);
		list->ours[adapter].entry.ifa_next = *result;
		*result = &list->ours[adapter].entry;
	}
	list->ours[0].entry.ifa_data = list_mark;
	return 0;
}

WRAP(void, freeifaddrs, (struct ifaddrs * first))
{
	struct interface_list *list =
		first && first->ifa_data == list_mark ? (struct interface_list *)first : NULL;

	NEXT(freeifaddrs)(list ? list->real : first);
	free(list);
}

WRAP(unsigned int, if_nametoindex, (const char *name))
{
	struct interface interface;

	return NEXT(if_nametoindex)(find_interface(name, &interface) ? "lo" : name);
}

static void answer(const struct interface *interface, uint32_t request, struct ifreq *reply)
{
	if (request == SIOCGIFFLAGS) {
		reply->ifr_flags = INTERFACE_FLAGS;
	} else if (request == SIOCGIFADDR) {
		reply->ifr_addr = interface->address.any;
	} else if (request == SIOCGIFNETMASK) {
		reply->ifr_netmask = interface->netmask.any;
	} else if (request == SIOCGIFHWADDR) { /* as in a capture */
		reply->ifr_hwaddr = (struct sockaddr){ ARPHRD_ETHER, { 2, 0 } };
		memcpy(reply->ifr_hwaddr.sa_data + 2, &interface->address.v4.sin_addr, 4);
	}
}

int interface_ioctl(int fd, unsigned long request, void *argument)
{
	char *asked = argument; /* a struct ifreq, which Python does not align */
	struct interface interface;
	struct ifreq reply;
	int error;

	if (likely(request != SIOCGIFFLAGS && request != SIOCGIFADDR && request != SIOCGIFNETMASK &&
		   request != SIOCGIFHWADDR && request != SIOCGIFMTU && request != SIOCGIFINDEX) ||
	    !asked || !find_interface(asked, &interface))
		return -ENOTTY;
	reply = (struct ifreq){ .ifr_name = "lo" };
	error = (int)raw_syscall(SYS_ioctl, fd, request, &reply);
	if (error)
		return error;
	answer(&interface, request, &reply);
	memcpy(asked + offsetof(struct ifreq, ifr_ifru), &reply.ifr_ifru, sizeof(reply.ifr_ifru));
	return 0;
}

static bool is_unbound(int fd, sa_family_t family)
{
	union ip_address bound = { .v6 = { 0 } };
	union ibv_gid gid;

	if (raw_syscall(SYS_getsockname, fd, &bound, &(socklen_t){ sizeof(bound) }) ||
	    bound.any.sa_family != family)
		return false;
	gid = gid_from_sockaddr(&bound);
	return gid_is_wildcard(&gid) && !sockaddr_port(&bound);
}

static void bind_to_own_address(int fd, const union ip_address *peer, socklen_t length)
{
	const struct cluster_view *view = cluster_view();
	sa_family_t family = length >= sizeof(peer->v4) ? peer->any.sa_family : AF_UNSPEC;
	union ip_address source = { .v6 = { .sin6_family = AF_INET6 } };
	unsigned int adapter;
	union ibv_gid gid;

	if (family != AF_INET && (family != AF_INET6 || length < sizeof(peer->v6)))
		return;
	gid = gid_from_sockaddr(peer);
	if (host_list_find_address(&view->hosts, &gid) < 0 || !is_unbound(fd, family))
		return;
	adapter = address_adapter(&gid);
	gid = host_address(view->own, adapter < cluster_own_host()->adapters ? adapter : 0);
	if (family == AF_INET)
		gid_to_sockaddr(&gid, 0, &source);
	else
		memcpy(&source.v6.sin6_addr, &gid, sizeof(gid));
	socket_set(fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, true);
	raw_syscall(SYS_bind, fd, &source, sizeof(source));
}

/* The kernel would pick 127.0.0.1, and programs pass their sockets' addresses on to rdma_cm. */
WRAP(int, connect, (int fd, const void *address, socklen_t length))
{
	if (unlikely(cluster_own_host()) && address)
		bind_to_own_address(fd, address, length);
	return NEXT(connect)(fd, address, length);
}
