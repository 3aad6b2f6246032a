/* The one thread of ours in a process. It serves the lanes that the program is not polling. */
#pragma once

#include "engine/process.h"

int thread_start(struct process *process, struct reason *reason);
