#include "link/emit.h"

#include "link/capture.h"
#include "link/count.h"
#include "link/datagram.h"
#include "link/outlet.h"
#include "link/udp_send.h"

static int emit_to_lane(struct link *link, const struct envelope *envelope, uint32_t lane,
			const struct packet *frame, struct gather *payload, uint32_t corruption)
{
	uint8_t datagram[MAX_PACKET_SIZE];
	struct flow flow = envelope->flow;
	struct iovec bytes = { datagram, 0 };

	if (unlikely(!lane_is_on_host_of(link->state, lane, envelope->device)))
		return -ENOENT;
	if (likely(corruption == NO_CORRUPTION))
		return outlet_send(link, lane, envelope, FRAME_PACKETS, frame, payload);
	/* Frames have no ICRC, so a damaged packet travels as on the wire, to be checked. */
	flow.source_port = 0;
	bytes.iov_len = datagram_make(frame, &flow, corruption, datagram);
	return outlet_send(link, lane, envelope, FRAME_DATAGRAM,
			   &(struct packet){ .length = bytes.iov_len }, &(struct gather){ &bytes });
}

/* Nobody is there to count the frame's arrival, or they no longer read, as at a full socket. */
static COLD void count_undelivered(struct link *link, const struct envelope *envelope,
				   const struct packet *frame, bool arrived)
{
	bool is_ours = link_has_device(link, envelope->device);
	struct counters for_another_host = { 0 };
	struct counters *counters =
		is_ours ? link_counters(link, envelope->device) : &for_another_host;

	if (!load_relaxed(&link->state->devices[envelope->device].active))
		return;
	if (arrived)
		count_received(counters, envelope->member, frame->span,
			       packet_wire_size(frame, &envelope->flow));
	count(counters, COUNTER_RX_ROCE_DISCARDS, frame->span);
	if (!is_ours)
		state_add_counters(link->state, envelope->device, counters);
}

static int emit_locally(struct link *link, const struct route *route, const struct packet *frame,
			struct gather *payload, uint32_t corruption)
{
	const struct envelope *envelope = &route->envelope;
	int error = 0;

	/* A packet that a partition stops has still left, and no counter shows its loss. */
	if (likely(device_reaches(link->state, route->device, envelope->device)))
		error = emit_to_lane(link, envelope, qpn_lane(frame->dest_qp), frame, payload,
				     corruption);
	if (unlikely(error == -EFAULT))
		return error;
	count_frame_sent(route, frame);
	if (unlikely(error))
		count_undelivered(link, envelope, frame, error == -ENOENT);
	return 0;
}

/* Each device has its own entry for a group. In a cluster, those of one number share a subnet. */
static const struct multicast_group *next_group(const struct state *state,
						const struct route *route,
						const struct multicast_group *group)
{
	uint32_t used = min_u64(load_acquire(&state->groups_used), MAX_MULTICAST_GROUPS);

	for (; group < state->groups + used; group++)
		if (gid_equal(&group->gid, &route->envelope.flow.dgid) &&
		    device_number(state, group->device) == device_number(state, route->device) &&
		    device_reaches(state, route->device, group->device))
			return group;
	return NULL;
}

/* The first lane from `lane` on that has joined the group, or MAX_LANES. */
static uint32_t next_lane(const struct state *state, const struct multicast_group *group,
			  uint32_t lane)
{
	for (; lane < min_u64(load_relaxed(&state->lanes_used), MAX_LANES); lane++)
		if (load_relaxed(&group->lanes[lane / 64]) >> lane % 64 & 1)
			return lane;
	return MAX_LANES;
}

#define for_each_group(group, state, route)                                                   \
	for (const struct multicast_group *group = next_group(state, route, (state)->groups); \
	     group; group = next_group(state, route, group + 1))
#define for_each_joined_lane(lane, state, group)                           \
	for (uint32_t lane = next_lane(state, group, 0); lane < MAX_LANES; \
	     lane = next_lane(state, group, lane + 1))

bool emit_awaits_group(struct link *link, const struct route *route)
{
	bool waits = false;

	for_each_group(group, link->state, route)
		for_each_joined_lane(lane, link->state, group)
			waits |= !outlet_find(link, lane) && outlet_is_opening(link, lane);
	return waits;
}

bool emit_reaches_captured_group(const struct link *link, const struct route *route)
{
	for_each_group(group, link->state, route)
		if (capture_wants(link, group->device))
			return true;
	return false;
}

static void emit_to_group(struct link *link, const struct route *route,
			  const struct multicast_group *group, const struct packet *packet,
			  uint32_t corruption)
{
	const struct device *device = &link->state->devices[group->device];
	struct envelope envelope = route->envelope;

	envelope.device = group->device;
	if (device->member_count && envelope.device != route->device)
		envelope.member = bond_active_member(device, (struct affinity){ route->member, 0 });
	for_each_joined_lane(lane, link->state, group)
		if (emit_to_lane(link, &envelope, lane, packet,
				 GATHER(packet->payload, packet->length), corruption) == -ENOBUFS)
			count_undelivered(link, &envelope, packet, false);
}

static int emit_multicast(struct link *link, const struct route *route, struct packet packet,
			  struct gather *payload, uint32_t corruption)
{
	uint8_t bytes[MAX_MTU];

	if (gather_read(payload, bytes, packet.length))
		return -EFAULT;
	packet.payload = bytes;
	for_each_group(group, link->state, route)
		emit_to_group(link, route, group, &packet, corruption);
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
