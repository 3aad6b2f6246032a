/*
 * Access to the program's memory that survives a fault.
 *
 * Registered memory is not pinned, so the program can unmap or protect it at any time. We take
 * SIGSEGV and SIGBUS, and pass every fault that is not ours on to the program's own handler.
 */
#pragma once

#include <signal.h>

#include "base/util.h"

typedef int sigaction_fn(int number, const struct sigaction *action, struct sigaction *old);

/* `kernel_sigaction` must reach the kernel, not our wrapper. */
void guard_install(sigaction_fn *kernel_sigaction);
/* Whether the program's sigaction() for this signal belongs to guard_sigaction(). */
bool guard_owns_signal(int number);
void guard_sigaction(int number, const struct sigaction *action, struct sigaction *old);
/* The program has changed this thread's signal mask. */
void guard_mask_changed(void);

/* These return -EFAULT if memory faulted. The function must take no lock. Calls may nest. */
int guard_call(void (*function)(void *), void *argument);
/* Stores the last eight bytes last, as programs that watch the end of a buffer expect. */
int guard_copy(void *to, const void *from, size_t length);
