/* Which lanes have joined which multicast groups. */
#pragma once

#include "daemon/call.h"
#include "daemon/state_file.h"

int groups_serve_join(const struct state_file *file, struct call *call);
int groups_serve_leave(struct state *state, struct call *call);
void groups_forget_lane(struct state *state, uint32_t lane);
