/* What counters mean. */
#pragma once

#include "report/report.h"

/* Its meaning, cause and cure, and its values in the report. `info` is NULL for an unknown name. */
void explain_counter(FILE *out, const char *name, const struct counter_info *info,
		     const struct report *report);
/* The whole of docs/counters.md. */
void explain_as_markdown(FILE *out);
