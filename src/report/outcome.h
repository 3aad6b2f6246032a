/* What has happened on the devices, on one host's, or in one job: for conditions, and as JSON. */
#pragma once

#include <jansson.h>

#include "report/condition.h"
#include "report/inventory.h"
#include "report/report.h"

/* The table of rules at one moment. */
struct rule_baseline {
	struct fault_rule rules[MAX_FAULT_RULES];
	uint64_t former_firings;
};

struct outcome {
	const struct state *state;	   /* NULL for real adapters, which have only counters */
	unsigned int host;		   /* NO_HOST for all */
	uint64_t job;			   /* 0 for all programs */
	const struct rule_baseline *since; /* NULL for since the devices started */
	struct snapshot total;		   /* of the devices that were added */
};

void rule_baseline_take(struct rule_baseline *baseline, const struct state *state);

void outcome_add(struct outcome *outcome, const struct snapshot *snapshot);
/* Adds all that the host's devices have counted. */
void outcome_add_devices(struct outcome *outcome);
/* The same for the devices that are in the report. */
void outcome_add_reported(struct outcome *outcome, const struct report *report);
/* The host's rules that were in force at some time, with their firings in that time. */
void outcome_read_rules(const struct outcome *outcome, struct rule_list *list);
uint64_t outcome_faults_fired(const struct outcome *outcome);
/* Not for `listening`. */
uint64_t outcome_value(const struct outcome *outcome, const struct condition *condition);
/* The report has the outcome's devices. The keys that only a run has are null or empty. */
json_t *outcome_to_json(const struct outcome *outcome, const struct report *report);
