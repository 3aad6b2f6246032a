/* Readings of any adapter, from the files that Linux keeps for it. */
#pragma once

#include "report/report.h"

/* `root` is /sys, a copy of it, or its class/infiniband. */
int report_read_sysfs(struct report *report, const char *root, struct reason *reason);
