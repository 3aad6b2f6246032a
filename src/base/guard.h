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

/* The same, but free for a variable of the caller's caller, which is as readable as our stack. */
static inline int guard_copy_argument(void *to, const void *from, size_t length)
{
	if (unlikely((uintptr_t)from - (uintptr_t)__builtin_frame_address(0) > NEARBY_FRAMES))
		return guard_copy(to, from, length);
	memcpy(to, from, length);
	return 0;
}
