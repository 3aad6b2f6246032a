/* The messages that arrive. */
#pragma once

#include "mgmt/cm.h"

/* Returns false for a MAD that is not the connection manager's, or that it had to drop. */
bool cm_receive(struct cm *cm, unsigned int device, const struct flow *flow,
		const uint8_t mad[MAD_SIZE]);
/* Whether the MAD is a request that nobody listens for. */
bool cm_lacks_listener(struct cm *cm, unsigned int device, const struct flow *flow,
		       const uint8_t mad[MAD_SIZE]);
