/*
 * Follows a command and all its descendants with ptrace. Nothing else sees the crash of a process
 * that a script has waited for, or finds every process that a command has started.
 */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/log.h"
#include "base/stack.h"

#define OUTPUT_TAIL_SIZE 2048

struct traced_thread {
	pid_t parent, process, thread;
	char command[16], command_line[72];
	bool has_children; /* among those that are left */
	bool spins;	   /* it was running, not asleep */
	char stack[STACK_TEXT_SIZE];
};

struct tracer {
	pid_t root;
	int status; /* the root's, as waitpid() gives it; -1 while it runs */
	int crash_signal;
	struct traced_thread crash;	   /* the first, if there is a signal */
	char output[OUTPUT_TAIL_SIZE + 1]; /* the end of what they printed */

	int signals, output_pipe;
	pid_t *threads;
	size_t thread_count;
};

enum tracer_event {
	TRACER_ROOT_ENDED,
	TRACER_ALL_ENDED, /* after the root's event */
	TRACER_CRASH,	  /* only the first */
	TRACER_TIMEOUT,
	TRACER_INTERRUPTED, /* by SIGTERM */
};

/* The command gets its own session and no input. The caller has SIGCHLD and SIGTERM blocked. */
int tracer_start(struct tracer *tracer, const char *path, char **argv, struct reason *reason);
enum tracer_event tracer_wait(struct tracer *tracer, uint64_t deadline);
/* Returns an array of the threads that are left. With `stacks`, it stops them for good to take
 * those. */
struct traced_thread *tracer_list(struct tracer *tracer, bool stacks, size_t *count);
/* Kills whatever is left, and waits for it. */
void tracer_end(struct tracer *tracer);
/* An array of the last few lines that they printed. */
json_t *tracer_last_lines(const struct tracer *tracer);
