/* Sending frames over a link. */
#pragma once

#include "link/route.h"

/* How many packets may take this route now as one frame. A full ring still has room for ACKs. */
uint32_t link_room(struct link *link, const struct route *route);
bool link_has_room_for_ack(struct link *link, const struct route *route);
/* Returns -EFAULT if the payload cannot be read. Any other failure is a counted loss. */
int link_send(struct link *link, struct route *route, const struct packet *frame,
	      struct gather *payload);
/* Sends what is batched, and wakes those it went to. Call before giving up the link. */
void link_flush(struct link *link);
/* How far we have written in the route's ring; 0 if it has none. */
uint64_t link_sent_position(const struct link *link, const struct route *route);
