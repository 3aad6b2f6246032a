/* Counters as JSON. docs/observing.md describes the layout. */
#pragma once

#include <jansson.h>

#include "report/report.h"

/* Leaves out what is zero, unless `all`. */
void report_print_json(FILE *out, const struct report *report, bool all);
/* The array that it prints as `devices`. */
json_t *report_devices_json(const struct report *report, bool all);
