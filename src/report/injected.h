/* Which counters a fault rule raises, so that neither the peer nor the path gets the blame. */
#pragma once

#include "report/report.h"

/*
 * Of the reading's rules that can raise the counter, the one that fired most often, or NULL.
 * `info` may be NULL.
 */
const struct fired_rule *rule_behind(const struct reading *reading,
				     const struct counter_info *info);
