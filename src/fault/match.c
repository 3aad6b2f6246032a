#include "fault/match.h"

#include "base/random.h"

enum traffic_class fault_classify(uint8_t opcode, uint32_t qpn)
{
	static const uint8_t classes[] = {
		[OPERATION_RESERVED] = TRAFFIC_SEND,
		[OPERATION_SEND] = TRAFFIC_SEND,
		[OPERATION_WRITE] = TRAFFIC_WRITE,
		[OPERATION_READ] = TRAFFIC_READ,
		[OPERATION_ATOMIC] = TRAFFIC_ATOMIC,
		[OPERATION_ATOMIC_WRITE] = TRAFFIC_WRITE,
		[OPERATION_READ_RESPONSE] = TRAFFIC_READ_RESPONSE,
		[OPERATION_ACK] = TRAFFIC_ACK,
		[OPERATION_ATOMIC_ACK] = TRAFFIC_ACK,
		[OPERATION_CNP] = TRAFFIC_CNP,
	};

	return qpn == GSI_QPN ? TRAFFIC_CM : classes[opcode_operation(opcode)];
}

bool fault_selects(const struct fault_rule *rule, const struct fault_event *event)
{
	return (!rule->devices || rule->devices >> event->device & 1) &&
	       (!rule->qpn || rule->qpn == event->qpn) &&
	       (gid_is_zero(&rule->peer) || gid_equal(&rule->peer, event->peer));
}

bool fault_spend(struct fault_rule *rule)
{
	uint64_t fired = load_relaxed(&rule->fired);

	do {
		if (fired >= rule->count)
			return false;
	} while (!__atomic_compare_exchange_n(&rule->fired, &fired, fired + 1, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return true;
}

/* `stream` keeps apart sequences of events that should not share their luck. */
static bool fires(struct fault_rule *rule, uint64_t stream, uint64_t ordinal, uint64_t *bits)
{
	uint64_t draw = mix_bits(
		mix_bits(mix_bits(rule->seed) + stream * FAULT_KINDS + rule->kind) + ordinal);

	*bits = mix_bits(draw);
	return ordinal >= rule->after && draw >> 32 < rule->probability && fault_spend(rule);
}

struct fault_rule *fault_next(struct fault_rule rules[MAX_FAULT_RULES], unsigned int *index,
			      uint32_t kinds, struct fault_cursor *cursor,
			      const struct fault_event *event, uint64_t *bits)
{
	bool received = event->direction == DIRECTION_RX;
	bool response = event->class >= TRAFFIC_READ_RESPONSE;

	while (*index < MAX_FAULT_RULES) {
		struct fault_rule *rule = &rules[*index];
		__typeof__(cursor->rules[0]) *position = &cursor->rules[(*index)++];
		uint32_t id = load_acquire(&rule->id);
		uint64_t stream = received * 2 + response;

		if (!id) /* rules fill the slots in order, and are cleared together */
			break;
		if (!(kinds & FAULT_BIT(rule->kind)) || !(rule->directions & event->direction) ||
		    (rule->classes && !(rule->classes >> event->class & 1)) ||
		    !fault_selects(rule, event))
			continue;
		if (position->rule_id != id)
			*position = (__typeof__(*position)){ .rule_id = id };
		/* QP numbers differ from run to run, so a seeded rule must not depend on them. */
		if (!rule->seeded)
			stream += (uint64_t)event->qpn * 4;
		if (fires(rule, stream, position->seen[received][response]++, bits))
			return rule;
	}
	return NULL;
}

bool fault_refuses_creation(struct fault_rule rules[MAX_FAULT_RULES], unsigned int device,
			    enum resource resource)
{
	uint64_t bits;

	for (struct fault_rule *rule = rules;
	     rule < rules + MAX_FAULT_RULES && load_acquire(&rule->id); rule++)
		if (rule->kind == FAULT_CREATE && rule->value == resource &&
		    fault_selects(rule,
				  &(struct fault_event){ .device = device, .peer = &rule->peer }) &&
		    fires(rule, 0, fetch_add(&rule->creations_seen, 1), &bits))
			return true;
	return false;
}
