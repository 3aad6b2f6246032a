#include "daemon/members.h"

#include "base/log.h"

#define FIRST_PROBATION (200 * MILLISECOND)
#define LONGEST_PROBATION (800 * MILLISECOND)
/* The kernel forgets its neighbours with the carrier, and repeats a lost request after a second. */
#define NEIGHBOUR_RETRY_TIME (1100 * MILLISECOND)
#define FLAP_MEMORY (5 * SECOND)
#define IN_FLIGHT_TIME (5 * MILLISECOND)
/* Until the peer has noticed a failure too, its answers may take the dead member. */
#define PEER_NOTICE_TIME (2 * CARRIER_POLL_INTERVAL)

static bool is_up(const struct member *member)
{
	return member->carrier && !member->disabled;
}

static uint64_t probation_time(const struct probation *probation)
{
	if (probation->lost_carrier)
		return NEIGHBOUR_RETRY_TIME;
	return min_u64(FIRST_PROBATION << min_u64(probation->recent_failures, 8),
		       LONGEST_PROBATION);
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
		probation->lost_carrier |= !member->carrier;
		probation->until = 0;
		return false;
	}
	if (!member->live && !probation->until && probation->last_failure)
		probation->until = now + probation_time(probation);
	if (now < probation->until && !needed)
		return false;
	probation->lost_carrier = false;
	probation->until = 0;
	return true;
}

static void update_live_flags(struct device *device, struct member_history *history, uint64_t now)
{
	bool needed = true;

	for (uint32_t i = 0; i < device->member_count; i++)
		needed &= !(device->members[i].live && is_up(&device->members[i]));
	for (uint32_t i = 0; i < device->member_count; i++) {
		struct member *member = &device->members[i];
		/* A kernel bond has delays of its own, and we only report what it does. */
		bool live = should_be_live(member, &history->probation[i], now,
					   needed || device->form == FORM_KERNEL_BOND);

		if (live != member->live)
			log_info("%s: member %s is %s", device->name, member->name,
				 live ? "up" : "down");
		store_relaxed(&member->live, live);
	}
}

void members_update(struct device *device, struct member_history *history,
		    struct counters *counters, uint64_t now)
{
	uint32_t generation = device->map_generation;
	bool retransmit = history->repeat_at && now >= history->repeat_at;

	if (!device->member_count && !device->live_members)
		return;
	if (retransmit)
		history->repeat_at = 0;
	update_live_flags(device, history, now);
	bond_remap(device);
	for (uint32_t i = 0; i < device->member_count; i++) {
		const struct member *member = &device->members[i];
		bool carries = member_carries_traffic(member);
		bool lost = history->carried[i] && !carries;

		/* A standby member can be in the map before the kernel starts to use it. */
		retransmit |= carries != history->carried[i];
		history->carried[i] = carries;
		if (!lost || !device->live_members)
			continue;
		count(counters, COUNTER_FAILOVERS, 1);
		if (device_on_wire(device) && !member->disabled)
			history->repeat_at = now + PEER_NOTICE_TIME;
	}
	if (retransmit && generation == device->map_generation)
		bond_raise_generation(device);
}

void members_set_disabled(struct device *device, struct member_history *history,
			  struct member *member, bool disabled, uint64_t now)
{
	/* A peer on the wire keeps using this member, so drop only what is in flight now. */
	member->deaf_until = device_on_wire(device) ? now + IN_FLIGHT_TIME : NEVER;
	store_release(&member->disabled, disabled);
	if (!disabled)
		return;
	if (device_on_wire(device))
		history->repeat_at = max_u64(history->repeat_at, member->deaf_until);
	/* For a live member the generation rises with the map, which must change first. */
	if (!member->live)
		bond_raise_generation(device);
}

uint64_t members_deadline(const struct device *device, const struct member_history *history)
{
	uint64_t deadline = history->repeat_at ? history->repeat_at : NEVER;

	for (uint32_t i = 0; i < device->member_count; i++)
		if (history->probation[i].until)
			deadline = min_u64(deadline, history->probation[i].until);
	return deadline;
}
