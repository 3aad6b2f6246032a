#include "daemon/netif.h"

#include <libmnl/libmnl.h>
#include <linux/if_bonding.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>

#include "device/state.h"

#define LOWER_UP 0x10000 /* IFF_LOWER_UP, which <net/if.h> lacks */
/* IPv6, UDP, the longest transport headers and the ICRC, as Linux reckons them. */
#define ROCE_OVERHEAD 96
#define MAX_ATTRIBUTE 64
#define BUFFER_SIZE (32 * KIB)

typedef const struct nlattr *attributes[MAX_ATTRIBUTE];

static int keep_attribute(const struct nlattr *attribute, void *table)
{
	if (mnl_attr_get_type(attribute) < MAX_ATTRIBUTE)
		((const struct nlattr **)table)[mnl_attr_get_type(attribute)] = attribute;
	return MNL_CB_OK;
}

static uint32_t u32_or_zero(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u32(attribute) : 0;
}

/* Returns the array with room for one more, or NULL. */
static void *grow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : reallocarray(array, max_u64(2 * count, 1), size);
}

static uint8_t u8_or_zero(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u8(attribute) : 0;
}

static enum bond_balance balance_of(uint8_t mode, bool dynamic)
{
	switch (mode) {
	case BOND_MODE_ROUNDROBIN:
		return BALANCE_ROUND_ROBIN;
	case BOND_MODE_BROADCAST:
		return BALANCE_BROADCAST;
	case BOND_MODE_XOR:
	case BOND_MODE_8023AD:
	case BOND_MODE_TLB:
		return BALANCE_HASH;
	case BOND_MODE_ALB:
		return dynamic ? BALANCE_NONE : BALANCE_HASH;
	default:
		return BALANCE_NONE;
	}
}

static void read_bond(const struct nlattr *nest, struct netif *link)
{
	attributes data = { 0 };
	uint8_t mode, policy;

	mnl_attr_parse_nested(nest, keep_attribute, data);
	mode = u8_or_zero(data[IFLA_BOND_MODE]);
	policy = u8_or_zero(data[IFLA_BOND_XMIT_HASH_POLICY]);
	link->is_bond = true;
	link->balance = balance_of(mode, u8_or_zero(data[IFLA_BOND_TLB_DYNAMIC_LB]));
	link->has_standby = mode == BOND_MODE_ACTIVEBACKUP || mode == BOND_MODE_8023AD;
	link->hashes_ports =
		policy == BOND_XMIT_POLICY_LAYER34 || policy == BOND_XMIT_POLICY_ENCAP34;
}

static void read_bond_member(const struct nlattr *nest, struct netif *link)
{
	attributes data = { 0 };

	mnl_attr_parse_nested(nest, keep_attribute, data);
	link->is_backup = u8_or_zero(data[IFLA_BOND_SLAVE_STATE]) == BOND_STATE_BACKUP;
	link->failed = u8_or_zero(data[IFLA_BOND_SLAVE_MII_STATUS]) != BOND_LINK_UP;
}

static bool names_bond(const struct nlattr *kind)
{
	return kind && !strcmp(mnl_attr_get_str(kind), "bond");
}

static void read_kind(const struct nlattr *link_info, struct netif *link)
{
	attributes info = { 0 };

	mnl_attr_parse_nested(link_info, keep_attribute, info);
	if (names_bond(info[IFLA_INFO_KIND]) && info[IFLA_INFO_DATA])
		read_bond(info[IFLA_INFO_DATA], link);
	if (names_bond(info[IFLA_INFO_SLAVE_KIND]) && info[IFLA_INFO_SLAVE_DATA])
		read_bond_member(info[IFLA_INFO_SLAVE_DATA], link);
}

static bool has_carrier(const struct ifinfomsg *header)
{
	return header->ifi_flags & IFF_UP && header->ifi_flags & LOWER_UP;
}

static int add_link(const struct nlmsghdr *message, void *context)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
	struct netifs *netifs = context;
	struct netif *links = grow(netifs->links, netifs->link_count, sizeof(*links)), *link;
	attributes found = { 0 };

	if (!links)
		return MNL_CB_ERROR;
	netifs->links = links;
	mnl_attr_parse(message, sizeof(*header), keep_attribute, found);
	link = &links[netifs->link_count++];
	*link = (struct netif){ .index = header->ifi_index,
				.mtu = u32_or_zero(found[IFLA_MTU]),
				.master = u32_or_zero(found[IFLA_MASTER]),
				.up = header->ifi_flags & IFF_UP,
				.carrier = has_carrier(header),
				.loopback = header->ifi_flags & IFF_LOOPBACK };
	if (found[IFLA_IFNAME])
		copy_string(link->name, sizeof(link->name), mnl_attr_get_str(found[IFLA_IFNAME]));
	if (found[IFLA_ADDRESS] &&
	    mnl_attr_get_payload_len(found[IFLA_ADDRESS]) == sizeof(link->mac))
		memcpy(link->mac, mnl_attr_get_payload(found[IFLA_ADDRESS]), sizeof(link->mac));
	if (found[IFLA_LINKINFO])
		read_kind(found[IFLA_LINKINFO], link);
	return MNL_CB_OK;
}

static int add_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct netifs *netifs = context;
	struct netif_address *addresses;
	const struct nlattr *address;
	attributes found = { 0 };

	mnl_attr_parse(message, sizeof(*header), keep_attribute, found);
	address = found[IFA_LOCAL] ? found[IFA_LOCAL] : found[IFA_ADDRESS];
	/* An address that is still being checked for duplicates cannot send. */
	if (!address || (header->ifa_family != AF_INET && header->ifa_family != AF_INET6) ||
	    header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED))
		return MNL_CB_OK;
	addresses = grow(netifs->addresses, netifs->address_count, sizeof(*addresses));
	if (!addresses)
		return MNL_CB_ERROR;
	netifs->addresses = addresses;
	addresses[netifs->address_count++] = (struct netif_address){
		gid_from_ip(header->ifa_family, mnl_attr_get_payload(address)), header->ifa_index
	};
	return MNL_CB_OK;
}

static int query(struct netifs *netifs, struct nlmsghdr *request, mnl_cb_t each, void *context)
{
	char buffer[BUFFER_SIZE] __attribute__((aligned(8)));
	int result = MNL_CB_OK;

	request->nlmsg_flags |= NLM_F_REQUEST;
	request->nlmsg_seq = ++netifs->sequence;
	if (mnl_socket_sendto(netifs->queries, request, request->nlmsg_len) < 0)
		return -errno;
	while (result > MNL_CB_STOP) {
		ssize_t length = mnl_socket_recvfrom(netifs->queries, buffer, sizeof(buffer));
		struct nlmsghdr *message = (struct nlmsghdr *)buffer;

		if (length < 0)
			return -errno;
		/* A change in mid-dump comes with a notification, and so with another dump. */
		for (int left = (int)length; mnl_nlmsg_ok(message, left);
		     message = mnl_nlmsg_next(message, &left))
			message->nlmsg_flags &= ~NLM_F_DUMP_INTR;
		result = mnl_cb_run(buffer, length, 0, 0, each, context);
	}
	return result < 0 ? -errno : 0;
}

static int dump(struct netifs *netifs, uint16_t type, size_t header_size, mnl_cb_t each)
{
	char buffer[64] __attribute__((aligned(8)));
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, header_size);
	return query(netifs, request, each, netifs);
}

int netifs_refresh(struct netifs *netifs)
{
	char discarded[256];
	int error;

	while (recv(mnl_socket_get_fd(netifs->changes), discarded, sizeof(discarded), 0) >= 0 ||
	       errno == ENOBUFS)
		;
	netifs->link_count = netifs->address_count = 0;
	error = dump(netifs, RTM_GETLINK, sizeof(struct ifinfomsg), add_link);
	return error ? error : dump(netifs, RTM_GETADDR, sizeof(struct ifaddrmsg), add_address);
}

static int read_carrier(const struct nlmsghdr *message, void *carrier)
{
	*(bool *)carrier = has_carrier(mnl_nlmsg_get_payload(message));
	return MNL_CB_STOP;
}

bool netifs_query_carrier(struct netifs *netifs, uint32_t index)
{
	char buffer[64] __attribute__((aligned(8)));
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct ifinfomsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	bool carrier = false;

	request->nlmsg_type = RTM_GETLINK;
	header->ifi_index = (int)index;
	query(netifs, request, read_carrier, &carrier);
	return carrier;
}

int netifs_open(struct netifs *netifs)
{
	netifs->queries = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	netifs->changes = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (!netifs->queries || !netifs->changes ||
	    mnl_socket_bind(netifs->queries, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_bind(netifs->changes, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
			    MNL_SOCKET_AUTOPID))
		return -errno;
	return netifs_refresh(netifs);
}

int netifs_changes_fd(const struct netifs *netifs)
{
	return mnl_socket_get_fd(netifs->changes);
}

void netifs_close(struct netifs *netifs)
{
	if (netifs->queries)
		mnl_socket_close(netifs->queries);
	if (netifs->changes)
		mnl_socket_close(netifs->changes);
	free(netifs->links);
	free(netifs->addresses);
}

const struct netif *netif_by_name(const struct netifs *netifs, const char *name)
{
	for (size_t i = 0; i < netifs->link_count; i++)
		if (!strcmp(netifs->links[i].name, name))
			return &netifs->links[i];
	return NULL;
}

const struct netif *netif_by_index(const struct netifs *netifs, uint32_t index)
{
	for (size_t i = 0; i < netifs->link_count; i++)
		if (netifs->links[i].index == index)
			return &netifs->links[i];
	return NULL;
}

enum ibv_mtu netif_roce_mtu(uint32_t interface_mtu)
{
	enum ibv_mtu mtu = IBV_MTU_4096;

	while (mtu && mtu_to_bytes(mtu) + ROCE_OVERHEAD > interface_mtu)
		mtu--;
	return mtu;
}
