#include "daemon/routes.h"

#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fd.h"

#define LOOPBACK_INDEX 1

struct kernel_route {
	int family;
	uint32_t ifindex;
	uint32_t hop_limit; /* 0 unless the route has one */
	union ibv_gid source, next_hop;
};

static int read_metric(const struct nlattr *attribute, void *context)
{
	struct kernel_route *found = context;

	if (mnl_attr_get_type(attribute) == RTAX_HOPLIMIT)
		found->hop_limit = mnl_attr_get_u32(attribute);
	return MNL_CB_OK;
}

static int read_attribute(const struct nlattr *attribute, void *context)
{
	struct kernel_route *found = context;
	uint16_t type = mnl_attr_get_type(attribute);

	if (type == RTA_OIF)
		found->ifindex = mnl_attr_get_u32(attribute);
	else if (type == RTA_PREFSRC)
		found->source = gid_from_ip(found->family, mnl_attr_get_payload(attribute));
	else if (type == RTA_GATEWAY)
		found->next_hop = gid_from_ip(found->family, mnl_attr_get_payload(attribute));
	else if (type == RTA_VIA)
		found->next_hop = (union ibv_gid){ 0 };
	else if (type == RTA_METRICS)
		mnl_attr_parse_nested(attribute, read_metric, found);
	return MNL_CB_OK;
}

static int read_route(const struct nlmsghdr *message, void *found)
{
	return mnl_attr_parse(message, sizeof(struct rtmsg), read_attribute, found);
}

/* Returns the address's length in bits. */
static uint8_t put_address(struct nlmsghdr *request, uint16_t type, const union ibv_gid *gid)
{
	size_t size = gid_is_ipv4(gid) ? 4 : sizeof(*gid);

	mnl_attr_put(request, type, size, gid->raw + sizeof(*gid) - size);
	return 8 * size;
}

/* What `ip route get` does. */
static int ask_kernel(const struct cm_route *route, uint32_t ifindex, struct kernel_route *found)
{
	char buffer[4096] __attribute__((aligned(8))) = { 0 };
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct rtmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	ssize_t length;
	int error = 0;

	if (!netlink)
		return -errno;
	request->nlmsg_type = RTM_GETROUTE;
	request->nlmsg_flags = NLM_F_REQUEST;
	header->rtm_family = found->family;
	header->rtm_dst_len = put_address(request, RTA_DST, &route->destination);
	if (route->device >= 0)
		header->rtm_src_len = put_address(request, RTA_SRC, &route->source);
	if (ifindex)
		mnl_attr_put_u32(request, RTA_OIF, ifindex);
	if (mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0 ||
	    (length = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer))) < 0 ||
	    mnl_cb_run(buffer, length, 0, 0, read_route, found) < 0)
		error = -errno;
	mnl_socket_close(netlink);
	return error;
}

static uint32_t default_hop_limit(const struct netifs *netifs, const struct kernel_route *found)
{
	char path[64 + IF_NAMESIZE] = "/proc/sys/net/ipv4/ip_default_ttl";
	const struct netif *netif = netif_by_index(netifs, found->ifindex);
	char text[8] = "";
	int fd;

	if (found->family == AF_INET6)
		snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/hop_limit",
			 netif ? netif->name : "all");
	fd = fd_own(open(path, O_RDONLY | O_CLOEXEC));
	raw_read(fd, text, sizeof(text) - 1);
	fd_release(&fd);
	return text[0] ? strtoul(text, NULL, 10) : DEFAULT_HOP_LIMIT;
}

/* With no interface, gives a bond: it picks its own, and needs no route to an IPv4 neighbour. */
static int find_device(const struct state *state, const struct kernel_route *found)
{
	for_each_device(device, state)
		if (found->ifindex ? device_find_ingress(device, found->ifindex) >= 0
				   : device->form == FORM_BOND && found->family == AF_INET)
			return (int)device_index(state, device);
	return -ENODEV;
}

int routes_find(const struct state *state, const struct netifs *netifs, struct cm_route *route)
{
	bool ipv4 = gid_is_ipv4(&route->destination);
	struct kernel_route found = { .family = ipv4 ? AF_INET : AF_INET6 };
	uint32_t ifindex = ipv4 ? 0 : route->scope;
	int error;

	if (!ifindex && route->device >= 0 && gid_is_link_local(&route->destination))
		ifindex = state->devices[route->device].ifindex;
	error = ask_kernel(route, ifindex, &found);
	if (route->device < 0) {
		route->device = find_device(state, &found);
		route->source = found.source;
	}
	route->hop_limit = min_u64(
		found.hop_limit ? found.hop_limit : default_hop_limit(netifs, &found), UINT8_MAX);
	/* Given an interface, Linux takes an IPv4 address that has no route for a neighbour. */
	return ipv4 && route->device >= 0 ? 0 : error;
}

int routes_find_next_hop(const union ibv_gid *source, const union ibv_gid *peer, uint32_t ifindex,
			 union ibv_gid *hop)
{
	struct kernel_route found = { .family = gid_is_ipv4(peer) ? AF_INET : AF_INET6,
				      .next_hop = *peer };
	int error = ask_kernel(&(struct cm_route){ .destination = *peer, .source = *source },
			       ifindex, &found);

	/* The host reaches an address of its own by loopback. */
	*hop = found.ifindex == LOOPBACK_INDEX ? (union ibv_gid){ 0 } : found.next_hop;
	return error || found.ifindex == ifindex || gid_is_zero(hop) ? error : -ENETUNREACH;
}
