/* Where a QP or an address handle sends to. */
#pragma once

#include "device/bond.h"
#include "device/state.h"

struct path {
	struct flow flow;
	uint8_t device;
	int16_t owner; /* the device here that has the destination address, or negative */
	struct affinity affinity;
	uint32_t gid_generation; /* at which `owner` was looked up */
	int socket;		 /* to send from; negative if it has none */
};

/* An address handle, as a datagram's request finds it. */
struct address {
	uint32_t pd;
	struct path path;
};

static inline void path_find_owner(struct path *path, const struct state *state)
{
	path->gid_generation = load_acquire(&state->gid_generation);
	path->owner = (int16_t)state_find_owner(state, path->device, &path->flow.dgid);
}

static inline bool path_is_local(const struct path *path)
{
	return path->owner >= 0;
}
