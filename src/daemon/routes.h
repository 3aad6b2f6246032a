/* The host's routing table, as the connection manager asks it. */
#pragma once

#include "daemon/netif.h"
#include "mgmt/cm.h"

/* See struct cm_ops. */
int routes_find(const struct state *state, const struct netifs *netifs, struct cm_route *route);
/* Gives the gateway, or else the peer. Gives zero if there is no neighbour of its IP version. */
int routes_find_next_hop(const union ibv_gid *source, const union ibv_gid *peer, uint32_t ifindex,
			 union ibv_gid *hop);
