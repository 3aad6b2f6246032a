/* The table of fault rules in the shared state. Only the daemon changes it. */
#pragma once

#include "device/state.h"

/* Fills an empty table with the rules of the settings. */
int fault_table_load(struct state *state, struct reason *reason);
/* Puts the rule in force. Returns -ENOSPC for a full table, and -ENODEV for an unknown device. */
int fault_table_add(struct state *state, const struct fault_rule *rule, struct reason *reason);
/* Raises `faults_cleared`. The caller wakes the processes. */
void fault_table_clear(struct state *state);
/* Sets `intercepting`. Call after a capture starts or ends. */
void fault_table_update_interception(struct state *state);
