/* The table of fault rules in the shared state. Only the daemon changes it. */
#pragma once

#include "device/state.h"

/* Fills an empty table with the rules of the settings, and draws a seed if they have none. */
int fault_table_load(struct state *state, struct reason *reason);
/*
 * Puts the rule in force; `last_fault_id` is then its id. Returns -ENOSPC for a full table, and
 * -ENODEV for an unknown device.
 */
int fault_table_add(struct state *state, const struct fault_rule *rule, struct reason *reason);
/* When a rule ends, these three raise `faults_cleared`, and the caller wakes the processes. */
int fault_table_remove(struct state *state, uint32_t id, struct reason *reason);
void fault_table_clear(struct state *state);
/* Ends the rules whose duration is over, and returns whether there were any. */
bool fault_table_expire(struct state *state, uint64_t now);
/* When the next rule's duration is over, or NEVER. */
uint64_t fault_table_deadline(const struct state *state);
/* Sets `intercepting`. Call after a capture starts or ends. */
void fault_table_update_interception(struct state *state);
