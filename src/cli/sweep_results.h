/* What a sweep has found: each run's outcome, and the causes of the bad ones. */
#pragma once

#include <jansson.h>

#include "cli/sweep_options.h"

/* A run that fits several has the last. */
enum outcome {
	OUTCOME_NOT_RUN,
	OUTCOME_NOT_REACHED,
	OUTCOME_SURVIVED,
	OUTCOME_FAILED,
	OUTCOME_FINDINGS,
	OUTCOME_HUNG,
	OUTCOME_CRASHED,
	OUTCOMES
};

struct sweep_results {
	json_t *runs;	/* one for each point, as --json prints them */
	json_t *causes; /* likewise, by a key that tells them apart */
	size_t totals[OUTCOMES];
};

extern const char *const outcome_names[OUTCOMES];

/* `points` are those of sweep_points.h. */
void sweep_results_init(struct sweep_results *results, const struct sweep_options *options,
			const json_t *points);
/* `result` is from sweep_run(), for the point with that index. */
void sweep_results_add(struct sweep_results *results, size_t index, const json_t *point,
		       const json_t *result);
/* The causes as an array, the worst first. */
json_t *sweep_results_causes(const struct sweep_results *results);
void sweep_results_free(struct sweep_results *results);

/* "" for a member that is missing or no string. */
const char *json_member_text(const json_t *object, const char *key);
