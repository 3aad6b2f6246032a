/* Which lane receives copies of packets, for `uroce capture`. */
#pragma once

#include "daemon/call.h"

/* A request that names no device ends the capture. */
int capture_serve(struct state *state, struct call *call);
void capture_forget_lane(struct state *state, uint32_t lane);
