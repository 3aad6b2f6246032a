/* The one thread of ours in a process. It serves the lanes that the program is not polling. */
#pragma once

#include "progress/engine.h"

int thread_start(struct engine *engine);
/* The main thread is leaving, and ours must not keep the process alive after the others.
 * The caller then wakes it. */
void thread_end_with_program(void);
/* For a forked child. */
void thread_forget(void);
