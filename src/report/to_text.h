/* Counters for people: grouped, and in their units. */
#pragma once

#include "report/report.h"

/* Leaves out what is zero, unless `all`. */
void report_print_text(FILE *out, const struct report *report, bool all);
/* For `uroce run --stats`. */
void report_print_caused(FILE *out, const struct reading *reading);
