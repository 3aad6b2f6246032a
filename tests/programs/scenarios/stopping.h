/* Stopping another process: by a signal, or at a chosen system call as a debugger does. */
#ifndef SCENARIOS_STOPPING_H
#define SCENARIOS_STOPPING_H

#include "scenarios.h"

/* Returns once its main thread has stopped. */
void process_stop(pid_t pid);
void process_continue(pid_t pid);

/* Stops the main thread alone, wherever it is. */
void trace_begin(pid_t pid);
/* Lets it run up to the start of its next system call, and returns that call's number. */
long trace_next_call(pid_t pid);
/* Lets that call finish, and stops the thread before it sees the result. */
void trace_finish_call(pid_t pid);
void trace_end(pid_t pid);
void trace_kill(pid_t pid);

/* Fails the program unless bound_end() follows within some seconds. For calls that might hang. */
void bound_begin(const char *what);
void bound_end(void);

#endif
