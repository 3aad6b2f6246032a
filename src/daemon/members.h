/* Which members of a bond carry traffic. */
#pragma once

#include "device/bond.h"
#include "device/counters.h"

/* How long a member must stay up before it is used again. */
struct probation {
	uint64_t until, last_failure;
	unsigned int recent_failures;
};

/* What the daemon remembers about one device's members. Zeroed at first. */
struct member_history {
	struct probation probation[MAX_MEMBERS];
};

/* Sets each member's `live` flag and the map, and counts failovers. Returns whether any changed. */
bool members_update(struct device *device, struct member_history *history,
		    struct counters *counters, uint64_t now);
/* When members_update() has more to do. */
uint64_t members_deadline(const struct device *device, const struct member_history *history);
