#include "link/predicted.h"

#include "link/count.h"
#include "link/inbox.h"
#include "link/outlet.h"

bool route_is_predictable(const struct link *link, const struct route *route)
{
	return route->outlet && link->takes_all && link->shortcuts && !route->envelope.member;
}

bool link_send_predicted(const struct route *route, const struct packet *packet, uint64_t *position)
{
	struct outlet *outlet = route->outlet;
	uint32_t wire_size = route_wire_size(route, packet);

	if (unlikely(outlet->route_id != route->id || !frame_writer_is_ready(&outlet->writer)) &&
	    !outlet_make_ready(outlet, route->id, &route->envelope))
		return false;
	if (unlikely(frame_write_predicted(&outlet->writer, packet)))
		return false;
	*position = outlet->writer.head;
	count_sent(route->counters, NULL, 0, 1, wire_size);
	count_pair(route->qp_counters, COUNTER_TX_PKTS, 1, wire_size);
	return true;
}

void link_wake_now(const struct route *route)
{
	outlet_flush(route->outlet);
}

void link_wake_later(struct link *link, const struct route *route)
{
	outlet_mark_written(link, route->outlet);
}

struct inlet *inbox_find_waiting(struct link *link, struct inlet *inlet)
{
	const struct inlet *end = load_acquire(&link->inlets_end);

	for (inlet = inlet ? inlet + 1 : link->inlets; inlet < end; inlet++)
		if (frame_waiting(&inlet->reader))
			return inlet;
	return NULL;
}

int inlet_opcode(const struct inlet *inlet)
{
	return frame_waiting(&inlet->reader) ? frame_opcode(&inlet->reader) : -EAGAIN;
}

bool inlet_read_predicted(const struct inlet *inlet, uint8_t opcode, struct packet *packet)
{
	return frame_read_predicted(&inlet->reader, opcode, packet);
}

void inlet_pass_predicted(struct inlet *inlet, const struct route *route,
			  const struct packet *packet, uint32_t wire_size)
{
	count_received(route->counters, 0, 1, wire_size);
	frame_pass_predicted(&inlet->reader, packet);
}

void inlet_release(struct link *link, struct inlet *inlet)
{
	frame_release_passed(&inlet->reader);
	inlet_tell_of_room(link, inlet);
}
