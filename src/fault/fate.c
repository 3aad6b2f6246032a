#include "fault/fate.h"

#include "base/clock.h"

#define RATE_QUEUE_TIME MILLISECOND	      /* of a capped path, before its senders pause */
#define RX_RATE_QUEUE_TIME (20 * MILLISECOND) /* before it drops what it cannot pause */

bool fate_caps_rate(const struct fault_rule rules[MAX_FAULT_RULES])
{
	for_each_fault_rule(rule, rules)
		if (rule->kind == FAULT_RATE)
			return true;
	return false;
}

bool fate_applies_to_incoming(const struct fault_rule rules[MAX_FAULT_RULES])
{
	for_each_fault_rule(rule, rules)
		if (PACKET_FAULTS & FAULT_BIT(rule->kind) && rule->directions & DIRECTION_RX)
			return true;
	return false;
}

bool fate_takes_chances(const struct fault_rule rules[MAX_FAULT_RULES])
{
	for_each_fault_rule(rule, rules)
		if (PACKET_FAULTS & FAULT_BIT(rule->kind) && fault_rule_takes_chances(rule))
			return true;
	return false;
}

/* All processes share a capped path, so they queue on one clock. */
static void queue_for_rate(struct fault_rule *rule, bool incoming, uint32_t wire_size, uint64_t now,
			   struct fate *fate)
{
	uint64_t *free_at = &rule->rate_free_at[incoming], start = load_relaxed(free_at), end;

	do {
		fate->lost = incoming && start > now + RX_RATE_QUEUE_TIME;
		if (fate->lost)
			return;
		end = max_u64(start, now) + 8ULL * wire_size * SECOND / max_u64(rule->value, 1);
	} while (!__atomic_compare_exchange_n(free_at, &start, end, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	fate->release = max_u64(fate->release, now) + (end - now);
	fate->pause_until = end - min_u64(end, RATE_QUEUE_TIME);
}

static void add_delay(const struct fault_rule *rule, uint64_t bits, uint64_t now, struct fate *fate)
{
	uint64_t delay = rule->value + bits % (2 * rule->jitter + 1);

	fate->release = max_u64(fate->release, now) + (delay - min_u64(delay, rule->jitter));
}

bool fate_draw(struct fault_rule rules[MAX_FAULT_RULES], struct fault_cursor *cursor,
	       const struct fault_event *event, uint32_t wire_size, uint64_t now, struct fate *fate)
{
	struct fault_rule *rule;
	unsigned int index = 0;
	uint64_t bits, longest_hold = 0;
	bool fired = false;

	*fate = (struct fate){ 0 };
	while (!fate->lost &&
	       (rule = fault_next(rules, &index, PACKET_FAULTS, cursor, event, &bits))) {
		uint64_t earlier_release = max_u64(fate->release, now), hold;

		fired = true;
		fate->lost = rule->kind == FAULT_DROP;
		fate->duplicated |= rule->kind == FAULT_DUPLICATE;
		fate->overtaken |= rule->kind == FAULT_REORDER;
		fate->marked |= rule->kind == FAULT_ECN;
		if (rule->kind == FAULT_CORRUPT) {
			fate->corrupted = true;
			fate->corruption = bits >> 33;
		} else if (rule->kind == FAULT_DELAY) {
			add_delay(rule, bits, now, fate);
		} else if (rule->kind == FAULT_RATE) {
			queue_for_rate(rule, event->direction == DIRECTION_RX, wire_size, now,
				       fate);
		}
		hold = max_u64(fate->release, now) - earlier_release;
		if (hold > longest_hold || (!fate->holder && (fate->release || fate->overtaken))) {
			fate->holder = rule;
			longest_hold = hold;
		}
	}
	return fired;
}
