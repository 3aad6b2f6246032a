#include "device/bond.h"

static struct affinity affinity_from(const struct device *device, uint32_t number)
{
	uint32_t members = load_relaxed(&device->member_count);

	/* 210 turns divide evenly among 2, 3, 5, 6 or 7 live members, and nearly so among 4. */
	return members ? (struct affinity){ number % members, number / members % 210 }
		       : (struct affinity){ 0 };
}

struct affinity bond_next_in_rotation(struct device *device)
{
	return affinity_from(device, device->member_count ? fetch_add(&device->rotation, 1) : 0);
}

struct affinity bond_hash(const struct device *device, const struct flow *flow)
{
	return affinity_from(device, flow_hash_layer34(flow));
}

void bond_raise_generation(struct device *device)
{
	store_release(&device->map_generation, device->map_generation + 1);
}

static uint32_t list_usable_members(const struct device *device, uint8_t usable[MAX_MEMBERS])
{
	uint32_t found = 0;

	for (uint32_t i = 0; i < device->member_count; i++)
		if (member_carries_traffic(&device->members[i]))
			usable[found++] = i;
	/* In the middle of a kernel bond's failover, a standby member is about to take over. */
	for (uint32_t i = 0; !found && i < device->member_count; i++)
		if (device->members[i].live)
			usable[found++] = i;
	return found;
}

void bond_remap(struct device *device)
{
	uint8_t usable[MAX_MEMBERS];
	uint32_t found = list_usable_members(device, usable);
	bool changed = false;

	for (uint32_t member = 0; member < MAX_MEMBERS; member++) {
		for (uint32_t turn = 0; turn < MAX_MEMBERS; turn++) {
			uint8_t active = found ? usable[(member + turn) % found] : member;

			changed |= active != device->member_map[member][turn];
			store_relaxed(&device->member_map[member][turn], active);
		}
	}
	changed |= found != device->live_members;
	store_release(&device->live_members, found);
	if (changed)
		bond_raise_generation(device);
}
