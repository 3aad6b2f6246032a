/* The shared state, also for the calls that come before a process has attached to the daemon. */
#pragma once

#include "device/state.h"
#include "fault/match.h"

/* Returns NULL if no devices are up. Both keep errno. */
struct state *calls_borrow_state(void);
void calls_return_state(struct state *state);
/* The index of the device that this process knows by that name, or -ENODEV. */
int calls_find_device(const char *name);
/* Fills in the call's process and host. */
void calls_identify_process(struct state *state, struct fault_call *call);
