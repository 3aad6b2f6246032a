/*
 * Transmit affinity. A QP or address handle has a configured member, which never changes; a map
 * that the daemon keeps turns it into the active one.
 */
#pragma once

#include "device/device.h"

struct affinity {
	uint8_t member;
	uint8_t turn; /* spreads the users of a dead member over the live ones */
};

struct affinity bond_next_in_rotation(struct device *device);
struct affinity bond_hash(const struct device *device, const struct flow *flow);
/* Rebuilds the map from the members' flags, and raises `map_generation` if that changes it. */
void bond_remap(struct device *device);
/* Tells QPs to retransmit what is in flight. The caller wakes the processes. */
void bond_raise_generation(struct device *device);

static inline bool member_carries_traffic(const struct member *member)
{
	return load_relaxed(&member->live) && !load_relaxed(&member->standby);
}

static inline unsigned int bond_active_member(const struct device *device, struct affinity affinity)
{
	const uint8_t *row = device->member_map[affinity.member % MAX_MEMBERS];
	uint32_t live;

	if (likely(member_carries_traffic(&device->members[affinity.member % MAX_MEMBERS])))
		return affinity.member % MAX_MEMBERS;
	live = clamp_u64(load_relaxed(&device->live_members), 1, MAX_MEMBERS);
	return load_relaxed(&row[affinity.turn % live]) % MAX_MEMBERS;
}
