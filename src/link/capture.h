/* Copies of packets for `uroce capture`, which is a lane like any other. */
#pragma once

#include "link/link.h"

bool capture_wants(const struct link *link, unsigned int device);
/* Lets a live capture hold traffic up, rather than miss it. */
bool capture_has_room(struct link *link, uint32_t payload);
void capture_datagram(struct link *link, const struct flow *flow, uint16_t ip_id,
		      const uint8_t *datagram, uint32_t size);
