#include "device/device.h"

int device_find_gid(const struct device *device, const union ibv_gid *gid)
{
	uint32_t used = min_u64(load_acquire(&device->gids_used), GID_TABLE_SIZE);

	for (uint32_t i = 0; i < used; i++)
		if (gid_equal(&device->gids[i].gid, gid))
			return gid_is_zero(gid) ? -ENOENT : (int)i;
	return -ENOENT;
}

int device_find_ingress(const struct device *device, uint32_t ifindex)
{
	if (device->form != FORM_BOND)
		return device_on_wire(device) && device->ifindex == ifindex ? 0 : -ENOENT;
	for (uint32_t i = 0; i < device->member_count; i++)
		if (device->members[i].ifindex == ifindex)
			return (int)i;
	return -ENOENT;
}

struct port_rate device_rate(const struct device *device)
{
	/* No width and speed make 500 or 700, so those show the next lower pair. */
	static const struct port_rate rates[] = {
		{ 2, 32, 4, 100, "EDR" },  { 2, 64, 4, 200, "HDR" },  { 8, 32, 12, 300, "EDR" },
		{ 2, 128, 4, 400, "NDR" }, { 2, 128, 4, 500, "NDR" }, { 8, 64, 12, 600, "HDR" },
		{ 8, 64, 12, 700, "HDR" }, { 4, 128, 8, 800, "NDR" },
	};
	uint32_t members =
		load_relaxed(&device->broadcasts) ? 1 : load_relaxed(&device->live_members);

	return rates[clamp_u64(members, 1, MAX_MEMBERS) - 1];
}
