/*
 * Access to the program's memory that survives a fault.
 *
 * Registered memory is not pinned, so the program can unmap or protect it at any time. We take
 * SIGSEGV and SIGBUS, and pass every fault that is not ours on to the program's own handler.
 */
#pragma once

#include <signal.h>

#include "base/util.h"

#define NEARBY_FRAMES 512 /* bytes of stack */

typedef int sigaction_fn(int number, const struct sigaction *action, struct sigaction *old);

/* `kernel_sigaction` must reach the kernel, not our wrapper. */
void guard_install(sigaction_fn *kernel_sigaction);
/* Whether the program's sigaction() for this signal belongs to guard_sigaction(). */
bool guard_owns_signal(int number);
void guard_sigaction(int number, const struct sigaction *action, struct sigaction *old);
/* The program has changed this thread's signal mask. */
void guard_mask_changed(void);

/* These return -EFAULT if memory faulted. The function must take no lock. */
int guard_call(void (*function)(void *), void *argument);
int guard_copy(void *to, const void *from, size_t length);

/* A variable of a caller's is as readable as our own stack, and needs no guard. */
static inline bool guard_is_needless(const void *variable)
{
	return (uintptr_t)variable - (uintptr_t)__builtin_frame_address(0) <= NEARBY_FRAMES;
}
