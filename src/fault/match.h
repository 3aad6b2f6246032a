/* When fault rules fire. */
#pragma once

#include "device/fault_rule.h"

/* How much of each rule's traffic one QP has seen, so that its faults depend on nothing else. */
struct fault_cursor {
	struct {
		uint32_t rule_id;
		uint32_t seen[2][2]; /* by direction, and by request or response */
	} rules[MAX_FAULT_RULES];
};

struct fault_event {
	unsigned int device;
	enum fault_direction direction;
	enum traffic_class class;
	uint32_t qpn;
	const union ibv_gid *peer;
};

enum traffic_class fault_classify(uint8_t opcode, uint32_t qpn);
/* Whether the rule's device, QP and peer selectors allow the event. */
bool fault_selects(const struct fault_rule *rule, const struct fault_event *event);
/* Counts one firing, unless the rule has used up its count. */
bool fault_spend(struct fault_rule *rule);
/*
 * Offers an event to the rules from `*index` on whose kind is among `kinds`. Returns the first that
 * fires, with random bits for its use, and moves the index past it.
 */
struct fault_rule *fault_next(struct fault_rule rules[MAX_FAULT_RULES], unsigned int *index,
			      uint32_t kinds, struct fault_cursor *cursor,
			      const struct fault_event *event, uint64_t *bits);
bool fault_refuses_creation(struct fault_rule rules[MAX_FAULT_RULES], unsigned int device,
			    enum resource resource);
