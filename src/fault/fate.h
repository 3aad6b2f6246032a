/* What the rules on packets do to one packet. */
#pragma once

#include "fault/match.h"

struct fate {
	bool lost, duplicated, overtaken, marked, corrupted;
	uint32_t corruption;		 /* random bits that choose a bit to flip */
	uint64_t release;		 /* 0 is now */
	uint64_t pause_until;		 /* a capped path has enough queued until then */
	const struct fault_rule *holder; /* that holds it the longest, if any does */
};

/* Returns whether any rule fired. */
bool fate_draw(struct fault_rule rules[MAX_FAULT_RULES], struct fault_cursor *cursor,
	       const struct fault_event *event, uint32_t wire_size, uint64_t now,
	       struct fate *fate);
bool fate_caps_rate(const struct fault_rule rules[MAX_FAULT_RULES]);
bool fate_applies_to_incoming(const struct fault_rule rules[MAX_FAULT_RULES]);
/* Whether any rule on packets has a probability. */
bool fate_takes_chances(const struct fault_rule rules[MAX_FAULT_RULES]);
