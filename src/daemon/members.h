/* Which members of a bond carry traffic. */
#pragma once

#include "base/clock.h"
#include "device/bond.h"
#include "device/counters.h"

/* The kernel can take a second to report lost carrier, so a busy bond's members are polled. */
#define CARRIER_POLL_INTERVAL (4 * MILLISECOND)

/* How long a member must stay up before it is used again. */
struct probation {
	uint64_t until, last_failure;
	unsigned int recent_failures;
	bool lost_carrier; /* since the member was last live */
};

/* What the daemon remembers about one device's members. Zeroed at first. */
struct member_history {
	struct probation probation[MAX_MEMBERS];
	bool carried[MAX_MEMBERS]; /* traffic, at the last update */
	uint64_t repeat_at;	   /* when `map_generation` rises once more, or 0 */
};

/* Sets each member's `live` flag, the map and its generation, and counts failovers. */
void members_update(struct device *device, struct member_history *history,
		    struct counters *counters, uint64_t now);
/* For `uroce link`. Call members_update() next. */
void members_set_disabled(struct device *device, struct member_history *history,
			  struct member *member, bool disabled, uint64_t now);
/* When members_update() has more to do. */
uint64_t members_deadline(const struct device *device, const struct member_history *history);
