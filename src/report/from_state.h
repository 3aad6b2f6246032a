/* Readings of uroce's own devices. */
#pragma once

#include "report/report.h"

void report_add_device(struct report *report, const struct state *state, unsigned int device);
/* Returns -ESRCH unless that process uses the devices. */
int report_add_process(struct report *report, const struct state *state, int32_t pid);
/* Adds the counters, but not the gauges. `cells` is indexed by enum counter. */
struct reading *report_add_cells(struct report *report, const char *label,
				 const uint64_t cells[NAMED_COUNTERS]);
/*
 * Adds the device's fault rules that have fired. If `before` is an earlier copy of the state's
 * rules, it counts only the firings since then.
 */
void reading_add_fired_rules(struct reading *reading, const struct state *state,
			     unsigned int device, const struct fault_rule *before);
