/* What counters and completion statuses mean. */
#pragma once

#include "report/report.h"
#include "report/wc_status.h"

/* Its meaning, cause and cure, and its values in the report. `info` is NULL for an unknown name. */
void explain_counter(FILE *out, const char *name, const struct counter_info *info,
		     const struct report *report);
/* Its meaning, usual causes and counters, and the values of those that are not zero. */
void explain_status(FILE *out, const struct wc_status_info *status, const struct report *report);
/* The whole of docs/counters.md. */
void explain_as_markdown(FILE *out);
