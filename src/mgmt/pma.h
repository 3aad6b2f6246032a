/* The performance-management agent. */
#pragma once

#include "device/port_counters.h"
#include "wire/mad.h"

/* Turns a request into its reply, in place. Returns false if it needs none. */
bool pma_answer(uint8_t mad[MAD_SIZE], const struct counters *counters,
		struct port_baseline *baseline, bool may_reset);
