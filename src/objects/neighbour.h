/* HABIT_RESOLVES_NEIGHBOURS: Linux looks up the next hop's MAC address when it is given a path. */
#pragma once

#include "objects/object.h"

/* Waits up to a second. Returns -ETIMEDOUT, or the routing table's error. */
int neighbour_resolve(struct context *context, const struct ibv_ah_attr *attr);
