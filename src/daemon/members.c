#include "daemon/members.h"

#include "base/clock.h"
#include "base/log.h"

#define FIRST_PROBATION (200 * MILLISECOND)
#define LONGEST_PROBATION (800 * MILLISECOND)
#define FLAP_MEMORY (5 * SECOND)

static bool is_up(const struct member *member)
{
	return member->carrier && !member->disabled;
}

/* A member leaves at once. The more it has flapped, the later it returns, unless it is needed. */
static bool should_be_live(struct member *member, struct probation *probation, uint64_t now,
			   bool needed)
{
	if (!is_up(member)) {
		if (member->live || probation->until) {
			probation->recent_failures = now - probation->last_failure < FLAP_MEMORY
							     ? probation->recent_failures + 1
							     : 0;
			probation->last_failure = now;
		}
		probation->until = 0;
		return false;
	}
	if (!member->live && !probation->until && probation->last_failure)
		probation->until =
			now + min_u64(FIRST_PROBATION << min_u64(probation->recent_failures, 8),
				      LONGEST_PROBATION);
	if (now < probation->until && !needed)
		return false;
	probation->until = 0;
	return true;
}

bool members_update(struct device *device, struct member_history *history,
		    struct counters *counters, uint64_t now)
{
	struct probation *probation = history->probation;
	bool needed = true, changed = false;
	unsigned int lost = 0, live_count = 0;

	for (uint32_t i = 0; i < device->member_count; i++)
		needed &= !(device->members[i].live && is_up(&device->members[i]));
	for (uint32_t i = 0; i < device->member_count; i++) {
		struct member *member = &device->members[i];
		/* A kernel bond has delays of its own, and we only report what it does. */
		bool live = should_be_live(member, &probation[i], now,
					   needed || device->form == FORM_KERNEL_BOND);

		if (live != member->live)
			log_info("%s: member %s is %s", device->name, member->name,
				 live ? "up" : "down");
		changed |= live != member->live;
		lost += member->live && !live;
		live_count += live;
		store_relaxed(&member->live, live);
	}
	changed |= live_count != device->live_members;
	if (changed)
		bond_remap(device);
	if (live_count)
		count(counters, COUNTER_FAILOVERS, lost);
	return changed;
}

uint64_t members_deadline(const struct device *device, const struct member_history *history)
{
	uint64_t deadline = NEVER;

	for (uint32_t i = 0; i < device->member_count; i++)
		if (history->probation[i].until)
			deadline = min_u64(deadline, history->probation[i].until);
	return deadline;
}
