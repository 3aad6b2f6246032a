/* Changes to the devices that a process must act on: port events, fatal errors and new faults. */
#pragma once

#include "progress/engine.h"

/* For the thread. Returns false, having done nothing, if the process's lock is taken. */
bool changes_apply(struct engine *engine);
