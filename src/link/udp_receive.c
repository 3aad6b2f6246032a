/* RoCEv2 in from the lane's socket on port 4791, and from its multicast groups'. */
#include <netinet/udp.h>
#include <sys/epoll.h>

#include "base/fd.h"
#include "link/internal.h"
#include "link/sockets.h"

#define IPV6_FLOWINFO_TYPE 11
#define ALIASED_GROUP (1ULL << 32) /* beside the socket, in an epoll event's data */

struct arrival {
	struct flow flow;
	uint32_t ifindex, segment_size, drops;
};

static void read_control(const struct cmsghdr *header, struct arrival *arrival)
{
	const uint8_t *data = CMSG_DATA(header);
	struct flow *flow = &arrival->flow;
	uint32_t number = *data;

	if (header->cmsg_len >= CMSG_LEN(sizeof(number)))
		memcpy(&number, data, sizeof(number));
	switch (header->cmsg_level << 16 | header->cmsg_type) {
	case SOL_UDP << 16 | UDP_GRO:
		arrival->segment_size = number;
		break;
	case SOL_SOCKET << 16 | SO_RXQ_OVFL:
		arrival->drops = number;
		break;
	case SOL_IP << 16 | IP_PKTINFO:
		arrival->ifindex = number;
		flow->dgid = gid_from_ipv4(data + offsetof(struct in_pktinfo, ipi_addr));
		break;
	case SOL_IPV6 << 16 | IPV6_PKTINFO:
		memcpy(&flow->dgid, data, sizeof(flow->dgid));
		memcpy(&arrival->ifindex, data + offsetof(struct in6_pktinfo, ipi6_ifindex), 4);
		break;
	case SOL_IP << 16 | IP_TOS:
	case SOL_IPV6 << 16 | IPV6_TCLASS:
		flow->traffic_class = number;
		break;
	case SOL_IP << 16 | IP_TTL:
	case SOL_IPV6 << 16 | IPV6_HOPLIMIT:
		flow->hop_limit = number;
		break;
	case SOL_IPV6 << 16 | IPV6_FLOWINFO_TYPE:
		flow->label = be32toh(number) & FLOW_LABEL_MASK;
		break;
	default:
		break;
	}
}

static ssize_t receive_batch(struct link *link, int socket, struct arrival *arrival)
{
	char control[256] __attribute__((aligned(8)));
	struct iovec vector = { link->udp.received, sizeof(link->udp.received) };
	union ip_address source;
	struct msghdr message = { .msg_name = &source,
				  .msg_namelen = sizeof(source),
				  .msg_iov = &vector,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t size = raw_recvmsg(socket, &message, MSG_DONTWAIT);

	if (size < 0)
		return size;
	*arrival = (struct arrival){ .flow = { .sgid = gid_from_sockaddr(&source),
					       .source_port = sockaddr_port(&source) },
				     .segment_size = size };
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		read_control(header, arrival);
	return size;
}

/* An adapter sees only what comes by its own port, for its own addresses. */
static bool find_device(const struct state *state, const struct arrival *arrival,
			struct envelope *envelope)
{
	for_each_device(device, state) {
		int member = device_find_ingress(device, arrival->ifindex);

		if (member < 0 || !(gid_is_multicast(&arrival->flow.dgid) ||
				    device_find_gid(device, &arrival->flow.dgid) >= 0))
			continue;
		/* The kernel hides the member of its own bond, so we take the likely one. */
		if (device->form == FORM_KERNEL_BOND)
			member = (int)bond_active_member(device, bond_hash(device, &arrival->flow));
		*envelope = (struct envelope){ FRAME_PACKETS, device_index(state, device), member,
					       &arrival->flow };
		return true;
	}
	return false;
}

/* The kernel steers a batch by its first packet, so the rest can land on the wrong lane. */
static void route_packet(struct link *link, const struct envelope *envelope,
			 const struct packet *packet)
{
	uint32_t lane = qpn_lane(packet->dest_qp);
	struct iovec vector;
	struct gather payload = gather_from(&vector, packet->payload, packet->length);
	int error = -ENOENT;

	if (unlikely(lane != link->lane) && !gid_is_multicast(&envelope->flow->dgid))
		error = shm_send(link, lane, envelope, packet, &payload);
	if (likely(error == -ENOENT))
		link_arrive(link, envelope, packet);
	else if (error)
		link_count_loss(link, envelope->device, NULL, COUNTER_RX_ROCE_DISCARDS, 1);
}

static void unpack(struct link *link, const struct envelope *envelope, const struct flow *on_wire,
		   uint32_t size, uint32_t segment_size)
{
	bool captured = link_intercepting(link) && capture_wants(link, envelope->device);
	struct icrc_prefix prefix = { .size = UINT32_MAX };
	uint16_t ip_id = 0;
	uint32_t offset = 0;

	do {
		uint32_t length = min_u64(segment_size, size - offset);
		uint8_t *bytes = link->udp.received + offset;
		struct packet packet;
		bool sound;

		if (prefix.size != length)
			prefix = icrc_prefix_for(&link->udp.prefixes, on_wire, length);
		sound = link_check_datagram(link, envelope, &prefix, bytes, &ip_id, &packet);
		if (captured)
			capture_datagram(link, on_wire, sound ? ip_id : 0, bytes, length);
		if (likely(sound))
			route_packet(link, envelope, &packet);
		ip_id++;
		offset += length;
	} while (segment_size && offset < size);
}

static unsigned int poll_socket(struct link *link, int socket, uint32_t *drops_counted,
				bool aliased_group)
{
	struct flow on_wire;
	struct envelope envelope;
	struct arrival arrival;
	ssize_t size = receive_batch(link, socket, &arrival);

	if (size < 0)
		return 0;
	if (!find_device(link->state, &arrival, &envelope) ||
	    !load_relaxed(&link->state->devices[envelope.device].active))
		return 1;
	if (drops_counted && unlikely((int32_t)(arrival.drops - *drops_counted) > 0)) {
		link_count_loss(link, envelope.device, NULL, COUNTER_RX_ROCE_DISCARDS,
				arrival.drops - *drops_counted);
		*drops_counted = arrival.drops;
	}
	on_wire = arrival.flow;
	if (unlikely(aliased_group))
		group_toggle_alias(&arrival.flow.dgid);
	unpack(link, &envelope, &on_wire, size, arrival.segment_size);
	return 1;
}

unsigned int link_poll_socket(struct link *link, int socket, uint32_t *drops_counted)
{
	return poll_socket(link, socket, drops_counted, false);
}

unsigned int link_poll_wire(struct link *link)
{
	struct epoll_event events[8];
	unsigned int batches;
	long ready;

	if (link->udp.socket < 0 || (link_intercepting(link) && !capture_has_room(link, 96 * KIB)))
		return 0;
	batches = link_poll_socket(link, link->udp.socket, &link->record->socket_drops);
	if (likely(link->udp.multicast < 0))
		return batches;
	ready = raw_syscall(SYS_epoll_pwait, link->udp.multicast, events, ARRAY_SIZE(events), 0,
			    NULL, 0);
	for (long i = 0; i < ready; i++)
		batches += poll_socket(link, (int)(uint32_t)events[i].data.u64, NULL,
				       events[i].data.u64 & ALIASED_GROUP);
	return batches;
}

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
