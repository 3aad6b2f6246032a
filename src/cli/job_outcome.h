/* What a job's processes have caused. */
#pragma once

#include "cli/job.h"

int job_read_counters(const struct job *job, unsigned int device, struct counters *counters,
		      struct reason *reason);
/* With no counters added yet. */
struct outcome job_outcome(const struct job *job);
/*
 * Covers the run's host, and any other on which its children counted something. Adds those devices
 * to the report, unless that is NULL.
 */
int job_read_outcome(const struct job *job, struct outcome *outcome, struct report *report,
		     struct reason *reason);
