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
		       FAULT_BIT(FAULT_DELAY) | FAULT_BIT(FAULT_RATE) | FAULT_BIT(FAULT_NAK);
	case COUNTER_RETRY_RNR_EXCEEDED_ERR:
		return FAULT_BIT(FAULT_RNR);
	case COUNTER_REQ_REMOTE_INVALID_REQUEST:
	case COUNTER_REQ_REMOTE_ACCESS_ERRORS:
		return FAULT_BIT(FAULT_NAK);
	case COUNTER_REMOTE_OP_ERR:
		return FAULT_BIT(FAULT_NAK) | FAULT_BIT(FAULT_MEMORY) | FATAL_FAULTS;
	default:
		return 0;
	}
}

const struct fault_rule *fault_find_culprit(const struct fault_rule rules[MAX_FAULT_RULES],
					    enum counter counter, const struct fault_event *event)
{
	for (const struct fault_rule *rule = rules;
	     rule < rules + MAX_FAULT_RULES && load_acquire(&rule->id); rule++)
		if (kinds_behind(counter) & FAULT_BIT(rule->kind) && load_relaxed(&rule->fired) &&
		    fault_selects(rule, event))
			return rule;
	return NULL;
}
