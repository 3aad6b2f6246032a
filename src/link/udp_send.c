/* RoCEv2 out of ordinary UDP sockets, in trains that the kernel segments. */
#include <netinet/udp.h>

#include "base/fd.h"
#include "base/guard.h"
#include "link/internal.h"
#include "link/sockets.h"

#define MAX_TRAIN_PACKETS 64 /* the oldest kernels' limit */

struct send_call {
	struct msghdr message;
	struct iovec vector;
	union ip_address destination;
	char control[4 * CMSG_SPACE(sizeof(struct in6_pktinfo))] __attribute__((aligned(8)));
};

static void add_control(struct send_call *call, int level, int type, const void *data, size_t size)
{
	struct cmsghdr *header = (struct cmsghdr *)(call->control + call->message.msg_controllen);

	*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(size),
				    .cmsg_level = level,
				    .cmsg_type = type };
	memcpy(CMSG_DATA(header), data, size);
	call->message.msg_controllen += CMSG_SPACE(size);
}

static void address_call(struct send_call *call, const struct flow *flow, uint32_t ifindex)
{
	int traffic_class = flow->traffic_class, hop_limit = flow->hop_limit;
	/* Linux gives a unicast RoCE address its route's hop limit, whatever the program asked. */
	bool sets_hop_limit = gid_is_multicast(&flow->dgid);

	memset(call, 0, sizeof(*call));
	call->message = (struct msghdr){
		.msg_name = &call->destination,
		.msg_namelen = gid_to_sockaddr(&flow->dgid, ROCE_UDP_PORT, &call->destination),
		.msg_iov = &call->vector,
		.msg_iovlen = 1,
		.msg_control = call->control,
	};
	if (gid_is_ipv4(&flow->dgid)) {
		struct in_pktinfo info = { .ipi_ifindex = (int)ifindex };

		memcpy(&info.ipi_spec_dst, flow->sgid.raw + 12, 4);
		add_control(call, SOL_IP, IP_PKTINFO, &info, sizeof(info));
		add_control(call, SOL_IP, IP_TOS, &traffic_class, sizeof(int));
		if (sets_hop_limit)
			add_control(call, SOL_IP, IP_TTL, &hop_limit, sizeof(int));
	} else {
		struct in6_pktinfo info = { .ipi6_ifindex = ifindex };

		memcpy(&info.ipi6_addr, &flow->sgid, 16);
		call->destination.v6.sin6_flowinfo = htobe32(flow->label);
		call->destination.v6.sin6_scope_id = ifindex;
		add_control(call, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
		add_control(call, SOL_IPV6, IPV6_TCLASS, &traffic_class, sizeof(int));
		if (sets_hop_limit)
			add_control(call, SOL_IPV6, IPV6_HOPLIMIT, &hop_limit, sizeof(int));
	}
}

static int send_message(int socket, const struct send_call *call)
{
	ssize_t sent;

	do
		sent = raw_sendmsg(socket, &call->message, 0);
	while (sent == -EINTR);
	return sent < 0 ? (int)sent : 0;
}

/*
 * Once any socket of the network namespace has leased a flow label exclusively, the kernel answers
 * EINVAL to every label that is not leased. One that we cannot lease we leave to the kernel: the
 * ICRC does not cover it, and the source port still tells the flow.
 */
static COLD int resend_with_lease(int socket, const struct flow *flow, struct send_call *call)
{
	if (!socket_lease_label(socket, flow))
		call->destination.v6.sin6_flowinfo = 0;
	return send_message(socket, call);
}

static int send_bytes(const struct link *link, uint8_t *bytes, uint32_t size, uint16_t segment_size)
{
	const struct train *train = &link->udp.train;
	const struct device *device = &link->state->devices[train->device];
	struct send_call call;
	int error;

	address_call(&call, &train->flow,
		     device->form == FORM_BOND ? device->members[train->member].ifindex
					       : device->ifindex);
	call.vector = (struct iovec){ bytes, size };
	if (size > segment_size)
		add_control(&call, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
	error = send_message(train->socket, &call);
	if (unlikely(error == -EINVAL) && train->flow.label && !gid_is_ipv4(&train->flow.dgid))
		return resend_with_lease(train->socket, &train->flow, &call);
	return error;
}

static void count_outcome(struct link *link, int error, uint32_t packets, uint32_t bytes)
{
	const struct train *train = &link->udp.train;
	bool congested = error == -EAGAIN || error == -ENOBUFS;

	if (likely(!error)) {
		if (!train->counted)
			link_count_traffic(link_counters(link, train->device), train->qp_counters,
					   train->member, false, packets,
					   bytes + packets * flow_header_size(&train->flow));
		return;
	}
	link_count_loss(link, train->device, train->qp_counters,
			congested ? COUNTER_TX_ROCE_DISCARDS : COUNTER_TX_ROCE_ERRORS, packets);
	/* A bond loses a few packets whenever a member goes, and recovers by itself. */
	if (!congested &&
	    !(error == -ENETUNREACH && link->state->devices[train->device].member_count))
		log_warn("%s: cannot send to %s: %s; check the route, the MTU and the firewall",
			 link->state->devices[train->device].name,
			 gid_format(&train->flow.dgid).text, strerror(-error));
}

/* Alone, each packet has identification 0, and so needs another ICRC. */
static COLD void send_one_by_one(struct link *link)
{
	struct train *train = &link->udp.train;

	for (uint32_t offset = 0; offset < train->bytes; offset += train->segment_size) {
		uint32_t size = min_u64(train->segment_size, train->bytes - offset);
		int error;

		icrc_prefix_init(&train->prefix, &train->flow, size);
		icrc_seal(&train->prefix, 0, train->buffer + offset);
		error = send_bytes(link, train->buffer + offset, size, size);
		count_outcome(link, error, 1, size);
		link->udp.segments &= error != 0;
	}
}

void udp_flush(struct link *link)
{
	struct train *train = &link->udp.train;
	int error = send_bytes(link, train->buffer, train->bytes, train->segment_size);

	/* A kernel or an interface that cannot segment says one of these. */
	if (unlikely(error == -EINVAL || error == -EIO || error == -EMSGSIZE) && train->packets > 1)
		send_one_by_one(link);
	else
		count_outcome(link, error, train->packets, train->bytes);
	train->packets = train->bytes = 0;
}

/* The receiver steers a train by its first packet, so all must be for one QP. */
static bool same_journey(const struct train *train, const struct shipment *shipment)
{
	const struct path *path = shipment->path;

	return train->dest_qpn == shipment->frame->dest_qp && train->socket == path->socket &&
	       train->qp_counters == shipment->qp_counters && train->member == shipment->member &&
	       train->device == path->device && train->counted == shipment->counted &&
	       flow_equal(&train->flow, &path->flow);
}

static void begin_journey(struct train *train, const struct shipment *shipment)
{
	train->flow = shipment->path->flow;
	if (unlikely(group_needs_alias(&train->flow.dgid)))
		group_toggle_alias(&train->flow.dgid);
	train->socket = shipment->path->socket;
	train->dest_qpn = shipment->frame->dest_qp;
	train->device = shipment->path->device;
	train->member = shipment->member;
	train->counted = shipment->counted;
	train->qp_counters = shipment->qp_counters;
	train->prefix.size = 0;
}

/* All segments are of one size, except that the last may be shorter. */
static bool can_couple(const struct udp *udp, uint32_t size)
{
	const struct train *train = &udp->train;

	return udp->segments && size <= train->segment_size && train->packets < MAX_TRAIN_PACKETS &&
	       train->bytes == train->packets * train->segment_size &&
	       train->bytes + size <= sizeof(train->buffer);
}

/* Returns where a packet of this size goes, having sent the train off if it cannot join. */
static uint8_t *make_room(struct link *link, uint32_t size)
{
	struct train *train = &link->udp.train;

	if (train->packets && !can_couple(&link->udp, size))
		udp_flush(link);
	if (train->prefix.size != size)
		train->prefix = icrc_prefix_for(&train->prefixes, &train->flow, size);
	return train->buffer + train->bytes;
}

static void couple(struct train *train, uint32_t size)
{
	if (!train->packets++)
		train->segment_size = size;
	train->bytes += size;
}

/* These two return how many packets they added. */
static int add_packet(struct link *link, const struct packet *packet,
		      const struct shipment *shipment)
{
	struct train *train = &link->udp.train;
	uint32_t size = packet_size(packet);
	uint8_t *bytes = make_room(link, size);

	if (unlikely(link_serialize(packet, shipment->payload, bytes)))
		return -EFAULT;
	icrc_seal(&train->prefix, train->packets, bytes);
	link_corrupt(bytes, size, shipment->corruption);
	couple(train, size);
	return 1;
}

struct run {
	struct udp *udp;
	struct packet *packet; /* the next; only its PSN changes */
	const uint8_t *payload;
	uint32_t wanted, added;
};

static void fill_run(void *argument)
{
	struct run *run = argument;
	struct train *train = &run->udp->train;

	do {
		uint8_t *bytes = train->buffer + train->bytes;

		packet_encode_headers(run->packet, bytes);
		icrc_fill_and_seal(&train->prefix, train->packets, bytes,
				   run->payload + (size_t)run->added * run->packet->length);
		couple(train, train->prefix.size);
		run->packet->psn++;
	} while (++run->added < run->wanted && can_couple(run->udp, train->prefix.size));
}

/* The bulk of a message: full packets with a bare BTH, from one piece of memory. */
static int add_run(struct link *link, struct packet *packet, struct gather *payload,
		   uint32_t packets)
{
	struct run run = { &link->udp, packet, payload->next->iov_base,
			   min_u64(packets, payload->next->iov_len / packet->length), 0 };

	make_room(link, packet_size(packet));
	if (unlikely(guard_call(fill_run, &run)))
		return -EFAULT;
	gather_skip(payload, (size_t)run.added * packet->length);
	return (int)run.added;
}

static bool starts_run(const struct packet *packet, const struct shipment *shipment)
{
	return opcode_traits(packet->opcode) == HAS_PAYLOAD && packet->length == packet->mtu &&
	       shipment->payload->next->iov_len >= packet->length &&
	       shipment->corruption == NO_CORRUPTION;
}

int udp_send(struct link *link, const struct shipment *shipment)
{
	const struct packet *frame = shipment->frame;
	struct train *train = &link->udp.train;
	struct packet packet;
	int added;

	if (!same_journey(train, shipment)) {
		if (train->packets)
			udp_flush(link);
		begin_journey(train, shipment);
	}
	for (uint32_t i = 0; i < frame->span; i += added) {
		packet_slice(frame, i, &packet);
		/* The last packet may differ from the others, so it is no part of their run. */
		added = starts_run(&packet, shipment) ? add_run(link, &packet, shipment->payload,
								max_u64(frame->span - i - 1, 1))
						      : add_packet(link, &packet, shipment);
		if (unlikely(added < 0))
			return added;
	}
	return 0;
}
