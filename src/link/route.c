#include "link/route.h"

#include "fault/scope.h"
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

/* A switch lies between two hosts, so each bond picks its own member. */
static unsigned int receiving_member(const struct state *state, const struct route *route,
				     const struct path *path)
{
	const struct device *peer = &state->devices[path->owner];

	if (!peer->member_count || peer->host == state->devices[path->device].host)
		return route->member;
	return bond_active_member(peer, path->affinity);
}

/* Lets the route go straight to its ring, past the stage. */
static void find_ring(struct link *link, struct route *route)
{
	const struct state *state = link->state;
	unsigned int peer = route->envelope.device;
	uint32_t lane = qpn_lane(route->dest_qpn);
	bool peer_has_rules = load_relaxed(&state->intercepting) &&
			      faults_concern(state, peer, &route->envelope.flow.sgid);

	if (peer_has_rules) /* they act on single packets */
		route->frame_packets = 1;
	if (!device_reaches(state, route->device, peer) || !lane_is_on_host_of(state, lane, peer))
		return;
	route->outlet = outlet_find(link, lane);
	route->answer_is_sure = !peer_has_rules && load_relaxed(&state->devices[peer].active) &&
				device_reaches(state, peer, route->device);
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
	route->member = member;
	route->counters = link_counters(link, path->device);
	route->ip_overhead = flow_header_size(&path->flow);
	route->socket = path->socket;
	route->dest_qpn = dest_qpn;
	route->envelope = (struct envelope){ path->flow, path->device, member };
	if (route->way == WAY_RING) {
		route->envelope.device = path->owner;
		route->envelope.member = receiving_member(link->state, route, path);
	}
	route->frame_packets = route->way == WAY_RING ? MAX_FRAME_PAYLOAD >> __builtin_ctz(mtu)
						      : WIRE_FRAME_PACKETS;
	if (!link->shortcuts)
		route->frame_packets = 1;
	route->id = ++link->last_id;
	route->outlet = NULL;
	if (route->way == WAY_RING && !link->intercepting) {
		find_ring(link, route);
		keep &= route->outlet != NULL;
	}
	route->generation = keep ? link->generation : 0;
}
