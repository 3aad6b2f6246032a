/* Readings of uroce's own devices. */
#pragma once

#include "report/report.h"

void report_add_device(struct report *report, const struct state *state, unsigned int device);
/* Returns -ESRCH unless that process uses the devices. */
int report_add_process(struct report *report, const struct state *state, int32_t pid);
/* Adds the counters, but not the gauges. `cells` is indexed by enum counter. */
struct reading *report_add_cells(struct report *report, const char *name,
				 const uint64_t cells[NAMED_COUNTERS]);
