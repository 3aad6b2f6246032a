/* Where a sender's frames go: decided once, and kept until the devices change. */
#pragma once

#include "link/link.h"

enum way {
	WAY_RING,
	WAY_WIRE,
	WAY_MULTICAST,
	WAY_NOWHERE, /* the port is down, or the device has no wire */
};

struct route {
	/* The sender sets these two, and zeroes `generation` when its path changes. */
	uint32_t qpn;
	uint64_t *qp_counters; /* or NULL */

	uint32_t generation;
	uint64_t id; /* tells an outlet cheaply that the envelope is the same as before */
	struct outlet
		*outlet; /* the ring, if no rule, capture or partition is in the way; or NULL */
	struct counters *counters; /* of the sending device; NULL for what is counted already */
	uint16_t frame_packets;
	uint8_t way, device, member, ip_overhead; /* the envelope has the receiver's member */
	bool answer_is_sure; /* with a ring: nothing keeps the peer's device from answering */
	int socket;
	uint32_t dest_qpn;
	uint64_t pause_until; /* a capped path has enough queued until then */
	struct envelope envelope;
};

void route_decide(struct link *link, struct route *route, struct path *path, uint32_t dest_qpn,
		  uint32_t mtu);

static inline bool route_is_current(const struct link *link, const struct route *route)
{
	return likely(route->generation == link->generation);
}
