#include "link/emit.h"

#include "link/count.h"
#include "link/datagram.h"
#include "link/outlet.h"
#include "link/udp_send.h"

static int emit_to_lane(struct link *link, const struct route *route, uint32_t lane,
			const struct packet *frame, struct gather *payload, uint32_t corruption)
{
	uint8_t datagram[MAX_PACKET_SIZE];
	struct flow flow = route->envelope.flow;
	struct iovec bytes = { datagram, 0 };

	if (likely(corruption == NO_CORRUPTION))
		return outlet_send(link, lane, &route->envelope, FRAME_PACKETS, frame, payload);
	/* Frames have no ICRC, so a damaged packet travels as on the wire, to be checked. */
	flow.source_port = 0;
	bytes.iov_len = datagram_make(frame, &flow, corruption, datagram);
	return outlet_send(link, lane, &route->envelope, FRAME_DATAGRAM,
			   &(struct packet){ .length = bytes.iov_len }, &(struct gather){ &bytes });
}

static int emit_locally(struct link *link, const struct route *route, const struct packet *frame,
			struct gather *payload, uint32_t corruption)
{
	const struct envelope *envelope = &route->envelope;
	int error = emit_to_lane(link, route, qpn_lane(frame->dest_qp), frame, payload, corruption);

	if (unlikely(error == -EFAULT))
		return error;
	count_frame_sent(route, frame);
	if (likely(!error) || !load_relaxed(&link->state->devices[envelope->device].active))
		return 0;
	/* Nobody is there to count its arrival, or they no longer read, as at a full socket. */
	if (error == -ENOENT)
		count_received(link_counters(link, envelope->device), envelope->member, frame->span,
			       packet_wire_size(frame, &envelope->flow));
	count_loss(link, envelope->device, NULL, COUNTER_RX_ROCE_DISCARDS, frame->span);
	return 0;
}

/* The first lane from `lane` on that has joined the route's group, or MAX_LANES. */
static uint32_t next_member(struct link *link, const struct multicast_group *group, uint32_t lane)
{
	for (; group && lane < min_u64(load_relaxed(&link->state->lanes_used), MAX_LANES); lane++)
		if (load_relaxed(&group->lanes[lane / 64]) >> lane % 64 & 1)
			return lane;
	return MAX_LANES;
}

#define for_each_member(lane, link, route)                                                      \
	const struct multicast_group *group_ =                                                  \
		state_find_group((link)->state, (route)->device, &(route)->envelope.flow.dgid); \
	for (uint32_t lane = next_member(link, group_, 0); lane < MAX_LANES;                    \
	     lane = next_member(link, group_, lane + 1))

bool emit_awaits_group(struct link *link, const struct route *route)
{
	bool waits = false;

	for_each_member(lane, link, route) waits |=
		!outlet_find(link, lane) && outlet_is_opening(link, lane);
	return waits;
}

static int emit_multicast(struct link *link, const struct route *route, struct packet packet,
			  struct gather *payload, uint32_t corruption)
{
	uint8_t bytes[MAX_MTU];

	if (gather_read(payload, bytes, packet.length))
		return -EFAULT;
	packet.payload = bytes;
	for_each_member(lane, link, route) if (emit_to_lane(link, route, lane, &packet,
							    GATHER(bytes, packet.length),
							    corruption) == -ENOBUFS)
		count_loss(link, route->device, NULL, COUNTER_RX_ROCE_DISCARDS, 1);
	count(link_counters(link, route->device), COUNTER_MULTICAST_TX_PKTS, 1);
	if (route->socket >= 0)
		return udp_send(link, route, &packet, GATHER(bytes, packet.length), corruption);
	count_frame_sent(route, &packet);
	return 0;
}

int emit(struct link *link, const struct route *route, const struct packet *frame,
	 struct gather *payload, uint32_t corruption)
{
	if (route->way == WAY_RING)
		return emit_locally(link, route, frame, payload, corruption);
	if (unlikely(route->way == WAY_MULTICAST) && opcode_traits(frame->opcode) & HAS_DETH)
		return emit_multicast(link, route, *frame, payload, corruption);
	return udp_send(link, route, frame, payload, corruption);
}
