#include "link/udp_send.h"

#include <netinet/udp.h>

#include "base/fd.h"
#include "base/guard.h"
#include "link/count.h"
#include "link/datagram.h"
#include "link/sockets.h"

#define MAX_BATCH_PACKETS 64 /* the oldest kernels' limit */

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
	const struct gso_batch *batch = &link->udp.out;
	const struct device *device = &link->state->devices[batch->device];
	struct send_call call;
	int error;

	address_call(&call, &batch->flow,
		     device->form == FORM_BOND ? device->members[batch->member].ifindex
					       : device->ifindex);
	call.vector = (struct iovec){ bytes, size };
	if (size > segment_size)
		add_control(&call, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
	error = send_message(batch->socket, &call);
	if (unlikely(error == -EINVAL) && batch->flow.label && !gid_is_ipv4(&batch->flow.dgid))
		return resend_with_lease(batch->socket, &batch->flow, &call);
	return error;
}

static void count_outcome(struct link *link, int error, uint32_t packets, uint32_t bytes)
{
	const struct gso_batch *batch = &link->udp.out;
	bool congested = error == -EAGAIN || error == -ENOBUFS;

	if (likely(!error)) {
		if (!batch->counted)
			count_sent(link_counters(link, batch->device), batch->qp_counters,
				   batch->member, packets,
				   bytes + packets * flow_header_size(&batch->flow));
		return;
	}
	count_loss(link, batch->device, batch->qp_counters,
		   congested ? COUNTER_TX_ROCE_DISCARDS : COUNTER_TX_ROCE_ERRORS, packets);
	/* A bond loses a few packets whenever a member goes, and recovers by itself. */
	if (!congested &&
	    !(error == -ENETUNREACH && link->state->devices[batch->device].member_count))
		log_warn("%s: cannot send to %s: %s; check the route, the MTU and the firewall",
			 link->state->devices[batch->device].name,
			 gid_format(&batch->flow.dgid).text, strerror(-error));
}

static void seal(const struct link *link, uint8_t ip_id, uint8_t *packet)
{
	const struct gso_batch *batch = &link->udp.out;

	icrc_seal(&batch->prefix, ip_id, packet);
	if (unlikely(packet[0] == OP_FLUSH) &&
	    adapter_has(&link->state->devices[batch->device].adapter, HABIT_FLUSH_ICRC_OF_RXE))
		icrc_reseal_as_rxe(packet, batch->prefix.size);
}

/* Alone, each packet has identification 0, and so needs another ICRC. */
static COLD void send_one_by_one(struct link *link)
{
	struct gso_batch *batch = &link->udp.out;

	for (uint32_t offset = 0; offset < batch->bytes; offset += batch->segment_size) {
		uint32_t size = min_u64(batch->segment_size, batch->bytes - offset);
		int error;

		icrc_prefix_init(&batch->prefix, &batch->flow, size);
		seal(link, 0, batch->buffer + offset);
		error = send_bytes(link, batch->buffer + offset, size, size);
		count_outcome(link, error, 1, size);
		link->udp.segments &= error != 0;
	}
}

NOINLINE void udp_flush(struct link *link)
{
	struct gso_batch *batch = &link->udp.out;
	int error = send_bytes(link, batch->buffer, batch->bytes, batch->segment_size);

	/* A kernel or an interface that cannot segment says one of these. */
	if (unlikely(error == -EINVAL || error == -EIO || error == -EMSGSIZE) && batch->packets > 1)
		send_one_by_one(link);
	else
		count_outcome(link, error, batch->packets, batch->bytes);
	batch->packets = batch->bytes = 0;
}

/* The receiver steers a batch by its first packet, so all must be for one QP. */
static bool has_route(const struct gso_batch *batch, const struct route *route)
{
	return batch->dest_qpn == route->dest_qpn && batch->socket == route->socket &&
	       batch->qp_counters == route->qp_counters &&
	       batch->member == route->envelope.member && batch->device == route->device &&
	       batch->counted == !route->counters &&
	       flow_equal(&batch->flow, &route->envelope.flow);
}

static void set_route(struct gso_batch *batch, const struct route *route)
{
	batch->flow = route->envelope.flow;
	if (unlikely(group_needs_alias(&batch->flow.dgid)))
		group_toggle_alias(&batch->flow.dgid);
	batch->socket = route->socket;
	batch->dest_qpn = route->dest_qpn;
	batch->device = route->device;
	batch->member = route->envelope.member;
	batch->counted = !route->counters;
	batch->qp_counters = route->qp_counters;
	batch->prefix.size = 0;
}

/* All segments are of one size, except that the last may be shorter. */
static bool can_append(const struct udp *udp, uint32_t size)
{
	const struct gso_batch *batch = &udp->out;

	return udp->segments && size <= batch->segment_size && batch->packets < MAX_BATCH_PACKETS &&
	       batch->bytes == batch->packets * batch->segment_size &&
	       batch->bytes + size <= sizeof(batch->buffer);
}

/* Returns where a packet of this size goes, having sent the batch if it cannot join. */
static uint8_t *make_room(struct link *link, uint32_t size)
{
	struct gso_batch *batch = &link->udp.out;

	if (batch->packets && !can_append(&link->udp, size))
		udp_flush(link);
	if (batch->prefix.size != size)
		batch->prefix = icrc_prefix_for(&batch->prefixes, &batch->flow, size);
	return batch->buffer + batch->bytes;
}

static void append(struct gso_batch *batch, uint32_t size)
{
	if (!batch->packets++)
		batch->segment_size = size;
	batch->bytes += size;
}

/* These two return how many packets they added. */
static int add_packet(struct link *link, const struct packet *packet, struct gather *payload,
		      uint32_t corruption)
{
	struct gso_batch *batch = &link->udp.out;
	uint32_t size = packet_size(packet);
	uint8_t *bytes = make_room(link, size);

	if (unlikely(datagram_write(packet, payload, bytes)))
		return -EFAULT;
	seal(link, batch->packets, bytes);
	datagram_corrupt(bytes, size, corruption);
	append(batch, size);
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
	struct gso_batch *batch = &run->udp->out;

	do {
		uint8_t *bytes = batch->buffer + batch->bytes;

		packet_encode_headers(run->packet, bytes);
		icrc_fill_and_seal(&batch->prefix, batch->packets, bytes,
				   run->payload + (size_t)run->added * run->packet->length);
		append(batch, batch->prefix.size);
		run->packet->psn++;
	} while (++run->added < run->wanted && can_append(run->udp, batch->prefix.size));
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

static bool starts_run(const struct packet *packet, const struct gather *payload,
		       uint32_t corruption)
{
	return opcode_traits(packet->opcode) == HAS_PAYLOAD && packet->length == packet->mtu &&
	       payload->next->iov_len >= packet->length && corruption == NO_CORRUPTION;
}

int udp_send(struct link *link, const struct route *route, const struct packet *frame,
	     struct gather *payload, uint32_t corruption)
{
	struct gso_batch *batch = &link->udp.out;
	struct packet packet;
	int added;

	if (!has_route(batch, route)) {
		if (batch->packets)
			udp_flush(link);
		set_route(batch, route);
	}
	for (uint32_t i = 0; i < frame->span; i += added) {
		packet_slice(frame, i, &packet);
		/* The last packet may differ from the others, so it is no part of their run. */
		added = starts_run(&packet, payload, corruption)
				? add_run(link, &packet, payload, max_u64(frame->span - i - 1, 1))
				: add_packet(link, &packet, payload, corruption);
		if (unlikely(added < 0))
			return added;
	}
	return 0;
}
