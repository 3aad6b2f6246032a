#include "link/route.h"

#include "link/outlet.h"

#define WIRE_FRAME_PACKETS 64

static enum way choose_way(const struct device *device, const struct path *path,
			   unsigned int member)
{
	if (!load_relaxed(&device->active) || member_is_disabled(device, member))
		return WAY_NOWHERE;
	if (path_is_local(path))
		return WAY_RING;
	if (gid_is_multicast(&path->flow.dgid))
		return WAY_MULTICAST;
	return path->socket < 0 ? WAY_NOWHERE : WAY_WIRE;
}

NOINLINE void route_decide(struct link *link, struct route *route, struct path *path,
			   uint32_t dest_qpn, uint32_t mtu)
{
	const struct device *device = &link->state->devices[path->device];
	unsigned int member = device->member_count ? bond_active_member(device, path->affinity) : 0;
	bool keep = link->shortcuts;

	if (unlikely(path->gid_generation != load_relaxed(&link->state->gid_generation)))
		path_find_owner(path, link->state);
	route->way = choose_way(device, path, member);
	route->device = path->device;
	route->counters = link_counters(link, path->device);
	route->ip_overhead = flow_header_size(&path->flow);
	route->socket = path->socket;
	route->dest_qpn = dest_qpn;
	route->envelope =
		(struct envelope){ path->flow, route->way == WAY_RING ? path->owner : path->device,
				   member };
	route->frame_packets = route->way == WAY_RING ? MAX_FRAME_PAYLOAD >> __builtin_ctz(mtu)
						      : WIRE_FRAME_PACKETS;
	if (!link->shortcuts)
		route->frame_packets = 1;
	route->id = ++link->last_id;
	route->outlet = NULL;
	if (route->way == WAY_RING && !link->intercepting) {
		route->outlet = outlet_find(link, qpn_lane(dest_qpn));
		keep &= route->outlet != NULL;
	}
	route->generation = keep ? link->generation : 0;
}
