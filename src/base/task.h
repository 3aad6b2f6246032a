/* What the kernel says of a thread. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum task_state {
	TASK_UNKNOWN,
	TASK_GONE,
	TASK_RUNNABLE,
	TASK_SLEEPING,
	TASK_UNINTERRUPTIBLE,
	TASK_STOPPED, /* by a signal or a debugger */
};

enum task_state task_state(pid_t process, pid_t thread);
/* Writes the program's name and as much of its arguments as fits, for people. 0 is this process. */
void task_describe(pid_t process, char *text, size_t size);
/* Identifies this process's PID namespace. Returns 0 if /proc shows another one, or none. */
uint64_t task_namespace(void);

struct task_wait {
	enum {
		WAITS_FOR_OTHER,  /* or runs, or /proc does not say */
		WAITS_FOR_EVENTS, /* in a poll(), select() or epoll_wait() that may be for an
				     eventfd */
		WAITS_FOR_FUTEX,
	} kind;
	uint64_t address; /* of the futex */
};

/* What a thread of this process is blocked in. */
struct task_wait task_wait(pid_t thread);
