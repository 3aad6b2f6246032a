/* The failure points of a command, from what a run with no fault did. */
#pragma once

#include <jansson.h>

#include "device/census.h"
#include "device/state.h"

/*
 * Returns an array of objects. Each has its "family", the "rule" that causes it, and a clause that
 * describes the "fault". A call has its "stack", and "releases" if failing it must leak. A point
 * with "patience" keeps a correct program waiting for that many more nanoseconds.
 */
json_t *sweep_find_points(const struct census *census, const struct state *state,
			  uint32_t families);
