/* The one thread of ours in a process. It serves the lanes that the program is not polling. */
#pragma once

#include "engine/process.h"

int thread_start(struct process *process, struct reason *reason);
/* The main thread is leaving, and ours must not keep the process alive after the others. */
void thread_end_with_program(void);
/* For a forked child. */
void thread_forget(void);
