#include "link/send.h"

#include "link/count.h"
#include "link/datagram.h"
#include "link/emit.h"
#include "link/outlet.h"
#include "link/stage.h"
#include "link/udp_send.h"

#define ACK_RESERVE (4 * KIB) /* of a ring, which data leaves free */
#define DATA_ROOM (MAX_FRAME_PAYLOAD + ACK_RESERVE)

static NOINLINE uint32_t find_room(struct link *link, const struct route *route, uint32_t bytes)
{
	if (route->way == WAY_RING && !outlet_accepts(link, qpn_lane(route->dest_qpn), bytes))
		return 0;
	/* That may have closed the outlet, and so voided the route. */
	if (route->outlet && !route->outlet->generation)
		return 0;
	if (route->way == WAY_MULTICAST && emit_awaits_group(link, route))
		return 0;
	return link->intercepting ? stage_room(link, route) : route->frame_packets;
}

static bool ring_takes(const struct route *route, uint32_t bytes)
{
	return likely(route->outlet && frame_writer_has_room(&route->outlet->writer, bytes));
}

uint32_t link_room(struct link *link, const struct route *route)
{
	return ring_takes(route, DATA_ROOM) ? route->frame_packets
					    : find_room(link, route, DATA_ROOM);
}

bool link_has_room_for_ack(struct link *link, const struct route *route)
{
	return ring_takes(route, 0) || find_room(link, route, 0);
}

static COLD void discard(struct link *link, const struct route *route, const struct packet *frame)
{
	const struct device *device = &link->state->devices[route->device];

	if (!load_relaxed(&device->active))
		log_warn("%s: dropping packets because the port is down; see `uroce status`",
			 device->label);
	else if (state_is_cluster(link->state))
		log_warn(
			"%s: dropping packets for %s, which is no host's address; `uroce status` lists them",
			device->label, gid_format(&route->envelope.flow.dgid).text);
	else if (!device_on_wire(device))
		log_warn(
			"%s: dropping packets for %s, which is no address of this host; add --netdev IF to reach other hosts",
			device->name, gid_format(&route->envelope.flow.dgid).text);
	count_loss(link, route->device, route->qp_counters, COUNTER_TX_ROCE_DISCARDS, frame->span);
}

static NOINLINE int send_any_way(struct link *link, struct route *route, const struct packet *frame,
				 struct gather *payload)
{
	/* Only datagrams go to groups. */
	if (unlikely(route->way == WAY_NOWHERE ||
		     (route->way == WAY_MULTICAST && route->socket < 0 &&
		      !(opcode_traits(frame->opcode) & HAS_DETH)))) {
		discard(link, route, frame);
		return 0;
	}
	if (link_intercepting(link))
		return stage_send(link, route, frame, payload);
	return emit(link, route, frame, payload, NO_CORRUPTION);
}

int link_send(struct link *link, struct route *route, const struct packet *frame,
	      struct gather *payload)
{
	if (!ring_takes(route, frame->length))
		return send_any_way(link, route, frame, payload);
	outlet_mark_written(link, route->outlet);
	if (unlikely(outlet_write(route->outlet, route->id, &route->envelope, FRAME_PACKETS, frame,
				  payload)))
		return -EFAULT;
	count_frame_sent(route, frame);
	return 0;
}

void link_flush(struct link *link)
{
	if (link->udp.out.packets)
		udp_flush(link);
	outlets_flush(link);
}

uint64_t link_sent_position(const struct link *link, const struct route *route)
{
	uint32_t lane = qpn_lane(route->dest_qpn);

	if (likely(route->outlet))
		return route->outlet->writer.head;
	return route->way == WAY_RING && lane < MAX_LANES ? link->outlets[lane].writer.head : 0;
}
