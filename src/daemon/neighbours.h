/* The host's neighbour table, for HABIT_RESOLVES_NEIGHBOURS. */
#pragma once

#include "daemon/call.h"

/*
 * Returns 0 if the kernel knows the MAC address of the next hop to `peer`, or the routing table's
 * error. Otherwise it has the kernel ask for that address, and returns -EAGAIN.
 */
int neighbours_find(const struct device *device, const union ibv_gid *source,
		    const union ibv_gid *peer);
int neighbours_serve_find(const struct state *state, const struct call *call);
