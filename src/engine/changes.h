/* Changes to the devices that a process must act on: port events, fatal errors and new faults. */
#pragma once

#include "engine/process.h"

/* Rises with each of them. */
uint64_t changes_count(const struct state *state);
void changes_apply(struct process *process);
