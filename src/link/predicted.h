/*
 * The link's part in header prediction: frames of one SEND_ONLY, WRITE_ONLY or ACK with no unusual
 * flag, on a ring that no rule, capture or bond is in the way of. The frames are ordinary ones, so
 * either end may take the general way instead.
 */
#pragma once

#include "link/route.h"

/* Whether the route, a QP's own, may be used here while it is current. */
bool route_is_predictable(const struct link *link, const struct route *route);
/*
 * Sends and counts the packet, and gives link_sent_position(). Returns false, having sent nothing,
 * if it cannot at once. One of the next two must follow.
 */
bool link_send_predicted(const struct route *route, const struct packet *packet,
			 uint64_t *position);
/* Wakes the route's receiver if it sleeps: at once, or with the next link_flush(). */
void link_wake_now(const struct route *route);
void link_wake_later(struct link *link, const struct route *route);

/* The first inlet with a frame waiting after `inlet`, or after none. Needs no serialisation. */
struct inlet *inbox_find_waiting(struct link *link, struct inlet *inlet);
/* The opcode that the waiting frame claims, or -EAGAIN if no frame waits. */
int inlet_opcode(const struct inlet *inlet);
/* Returns false unless the waiting frame is of the predicted form. It may exceed the MTU. */
bool inlet_read_predicted(const struct inlet *inlet, uint8_t opcode, struct packet *packet);
/* Counts the frame that was read, for a QP with this route, and moves on to the next. */
void inlet_pass_predicted(struct inlet *inlet, const struct route *route,
			  const struct packet *packet, uint32_t wire_size);
/* Gives the room of the frames that were passed back to their sender. */
void inlet_release(struct link *link, struct inlet *inlet);

/* Changes whenever the inlet's envelope does. It is never 0, and never another inlet's. */
static inline uint64_t inlet_envelope_id(const struct inlet *inlet)
{
	return inlet->envelope_id;
}

/* NULL if it has none. */
static inline const struct envelope *inlet_envelope(const struct inlet *inlet)
{
	return inlet->has_envelope ? &inlet->envelope : NULL;
}

/* Of one packet in either direction. */
static inline uint32_t route_wire_size(const struct route *route, const struct packet *packet)
{
	return packet_size(packet) + route->ip_overhead;
}
