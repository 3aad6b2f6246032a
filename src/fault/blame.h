/* Tells whether a rule, and not the peer or the program, is behind a QP's failure. */
#pragma once

#include "device/counters.h"
#include "fault/match.h"

struct fault_advice {
	char text[FAULT_TEXT_SIZE + 64];
};

/* Names the rule, and how to be rid of it. */
struct fault_advice fault_advice(const struct fault_rule *rule);
/* A rule that has fired on that QP's traffic, of a kind that leads to that counter; or NULL. */
const struct fault_rule *fault_find_culprit(const struct fault_rule rules[MAX_FAULT_RULES],
					    enum counter counter, const struct fault_event *event);
