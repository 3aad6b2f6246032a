/* The host's routing table, as the connection manager asks it. */
#pragma once

#include "daemon/netif.h"
#include "mgmt/cm.h"

/* See struct cm_ops. */
int routes_find(const struct state *state, const struct netifs *netifs, struct cm_route *route);
