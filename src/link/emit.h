/* Puts a frame on its route's ring or wire, past the stage. */
#pragma once

#include "link/route.h"

/* A frame that is to be corrupted is one packet, with its payload in memory of ours. */
int emit(struct link *link, const struct route *route, const struct packet *frame,
	 struct gather *payload, uint32_t corruption);
/* Whether the daemon has yet to say how some member of the route's group is reached. */
bool emit_awaits_group(struct link *link, const struct route *route);
/* Whether the capture wants a device to which the route's datagrams are multicast. */
bool emit_reaches_captured_group(const struct link *link, const struct route *route);
