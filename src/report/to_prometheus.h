/* Counters in Prometheus's text format. */
#pragma once

#include "report/report.h"

void report_print_prometheus(FILE *out, const struct report *report);
