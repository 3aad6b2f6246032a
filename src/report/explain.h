/* What counters mean, and what they say about a device. */
#pragma once

#include "report/inventory.h"
#include "report/report.h"

/* Its meaning, cause and cure, and its values in the report. `info` is NULL for an unknown name. */
void explain_counter(FILE *out, const char *name, const struct counter_info *info,
		     const struct report *report);
/* The whole of docs/counters.md. */
void explain_as_markdown(FILE *out);
/* `state` is NULL if the report came from sysfs. */
void diagnose(FILE *out, const struct report *report, const struct state *state);
