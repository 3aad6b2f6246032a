#include "daemon/neighbours.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/routes.h"

#define DISCARD_PORT 9
#define NUD_KNOWN (NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_PROBE | NUD_STALE | NUD_DELAY)

struct neighbour {
	union ibv_gid address;
	uint32_t ifindex;
	uint16_t state; /* NUD_NONE while the table has no entry */
};

static int family_of(const struct neighbour *neighbour)
{
	return gid_is_ipv4(&neighbour->address) ? AF_INET : AF_INET6;
}

static int read_entry(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *entry = mnl_nlmsg_get_payload(message);
	struct neighbour *wanted = context;
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(*entry)) {
		union ibv_gid address;

		if (mnl_attr_get_type(attribute) != NDA_DST)
			continue;
		address = gid_from_ip(entry->ndm_family, mnl_attr_get_payload(attribute));
		if ((uint32_t)entry->ndm_ifindex == wanted->ifindex &&
		    gid_equal(&address, &wanted->address))
			wanted->state = entry->ndm_state;
	}
	return MNL_CB_OK;
}

static int read_state(struct neighbour *neighbour)
{
	char buffer[8192] __attribute__((aligned(8))) = { 0 };
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct ndmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	ssize_t result;

	if (!netlink)
		return -errno;
	request->nlmsg_type = RTM_GETNEIGH;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	header->ndm_family = family_of(neighbour);
	result = mnl_socket_sendto(netlink, request, request->nlmsg_len);
	while (result > 0 && (result = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer))) > 0)
		result = mnl_cb_run(buffer, result, 0, 0, read_entry, neighbour);
	if (result < 0)
		result = errno == EINTR ? -EAGAIN : -errno; /* the table changed meanwhile */
	mnl_socket_close(netlink);
	return (int)result;
}

static bool needs_no_address(int fd, uint32_t ifindex)
{
	struct ifreq request = { .ifr_ifindex = (int)ifindex };

	return !ioctl(fd, SIOCGIFNAME, &request) && !ioctl(fd, SIOCGIFFLAGS, &request) &&
	       request.ifr_flags & (IFF_NOARP | IFF_LOOPBACK);
}

/* Without privilege, only sending to a neighbour makes the kernel ask for its address. */
static int solicit(const struct neighbour *neighbour)
{
	bool ipv4 = family_of(neighbour) == AF_INET;
	int fd = socket(family_of(neighbour), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	uint32_t interface = htobe32(neighbour->ifindex);
	union ip_address address;
	int error = -EAGAIN;

	if (fd < 0)
		return -errno;
	gid_to_sockaddr(&neighbour->address, DISCARD_PORT, &address);
	if (!ipv4)
		address.v6.sin6_scope_id = neighbour->ifindex;
	if (needs_no_address(fd, neighbour->ifindex))
		error = 0;
	else if (setsockopt(fd, ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
			    ipv4 ? IP_UNICAST_IF : IPV6_UNICAST_IF, &interface,
			    sizeof(interface)) ||
		 sendto(fd, "", 0, 0, &address.any, sizeof(address)) < 0)
		error = -errno;
	close(fd);
	return error;
}

static int find_through(uint32_t ifindex, const union ibv_gid *source, const union ibv_gid *peer)
{
	struct neighbour neighbour = { .ifindex = ifindex };
	int error = routes_find_next_hop(source, peer, ifindex, &neighbour.address);

	if (error || gid_is_zero(&neighbour.address) || (error = read_state(&neighbour)))
		return error;
	if (neighbour.state & NUD_KNOWN)
		return 0;
	return neighbour.state & NUD_INCOMPLETE ? -EAGAIN : solicit(&neighbour);
}

int neighbours_find(const struct device *device, const union ibv_gid *source,
		    const union ibv_gid *peer)
{
	int outcome = -ENETUNREACH;

	if (device->form != FORM_BOND)
		return find_through(device->ifindex, source, peer);
	for (uint32_t i = 0; outcome && i < device->member_count; i++) {
		int error = find_through(device->members[i].ifindex, source, peer);

		if (!error || error == -EAGAIN)
			outcome = error;
	}
	return outcome;
}

int neighbours_serve_find(const struct state *state, const struct call *call)
{
	const struct control_request *request = call->request;
	const struct device *device;

	if (request->device >= state->device_count || request->number >= GID_TABLE_SIZE)
		return -EINVAL;
	device = &state->devices[request->device];
	if (!device_on_wire(device))
		return -EINVAL;
	return neighbours_find(device, &device->gids[request->number].gid, &request->gid);
}
