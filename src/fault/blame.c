#include "fault/blame.h"

#include <stdio.h>

struct fault_advice fault_advice(const struct fault_rule *rule)
{
	struct fault_advice advice;

	snprintf(advice.text, sizeof(advice.text),
		 "The rule %.140s has fired; see `uroce fault list`.", rule->text);
	return advice;
}

static uint32_t kinds_behind(enum counter counter)
{
	switch (counter) {
	case COUNTER_MAX_RETRY_EXCEEDED:
		return FAULT_BIT(FAULT_DROP) | FAULT_BIT(FAULT_CORRUPT) | FAULT_BIT(FAULT_REORDER) |
		       FAULT_BIT(FAULT_DELAY) | FAULT_BIT(FAULT_RATE);
	case COUNTER_RETRY_RNR_EXCEEDED_ERR:
		return FAULT_BIT(FAULT_RNR);
	case COUNTER_REMOTE_OP_ERR:
		return FAULT_BIT(FAULT_MEMORY) | FATAL_FAULTS;
	default:
		return 0;
	}
}

static bool can_cause(const struct fault_rule *rule, enum counter counter)
{
	static const enum counter after_nak[] = { COUNTER_MAX_RETRY_EXCEEDED,
						  COUNTER_REQ_REMOTE_INVALID_REQUEST,
						  COUNTER_REQ_REMOTE_ACCESS_ERRORS,
						  COUNTER_REMOTE_OP_ERR };

	if (rule->kind == FAULT_NAK)
		return after_nak[rule->value % ARRAY_SIZE(after_nak)] == counter;
	return kinds_behind(counter) & FAULT_BIT(rule->kind);
}

const struct fault_rule *fault_find_culprit(const struct fault_rule rules[MAX_FAULT_RULES],
					    enum counter counter, const struct fault_event *event)
{
	for_each_fault_rule(rule, rules)
		if (can_cause(rule, counter) && load_relaxed(&rule->fired) &&
		    fault_selects(rule, event))
			return rule;
	return NULL;
}
