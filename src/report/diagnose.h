/* What is wrong with a device, with the likeliest causes first. */
#pragma once

#include "report/report.h"

/* `state` is NULL if the report came from sysfs. */
void diagnose(FILE *out, const struct report *report, const struct state *state);
