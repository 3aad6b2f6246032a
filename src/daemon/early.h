/*
 * Connection requests that arrive before their listener.
 *
 * Many servers tell the client where to connect, and only then listen. On hardware the client's
 * address resolution hides that race; ours is too quick. So a request that has no listener waits
 * a moment for one before it is refused.
 */
#pragma once

#include "mgmt/cm.h"

#define MAX_EARLY_REQUESTS 64

struct early_request {
	uint64_t until;
	unsigned int device;
	struct flow flow;
	uint8_t mad[MAD_SIZE];
};

struct early_requests {
	struct cm *cm;
	unsigned int count;
	struct early_request held[MAX_EARLY_REQUESTS]; /* oldest first */
};

void early_init(struct early_requests *early, struct cm *cm);
/* Returns whether it keeps the MAD for later. */
bool early_hold(struct early_requests *early, uint64_t now, unsigned int device,
		const struct flow *flow, const uint8_t mad[MAD_SIZE]);
/* Passes on the requests that have a listener now, or have waited long enough. */
void early_release(struct early_requests *early, uint64_t now);
uint64_t early_deadline(const struct early_requests *early);
