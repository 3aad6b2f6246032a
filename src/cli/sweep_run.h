/* One run of a sweep, on devices of its own. */
#pragma once

#include <jansson.h>

#include "cli/sweep_options.h"

struct sweep_run {
	const struct sweep_options *options;
	const char *rule; /* NULL for a run with no fault */
	uint64_t timeout; /* or NEVER */
	/* The commands that outlive the run with no fault, such as servers. NULL in that run. */
	const json_t *stayers;
};

/*
 * For a process of its own, with SIGCHLD and SIGTERM blocked. Returns NULL if SIGTERM came, an
 * object with an "error" if the run could not start, and otherwise one with:
 *
 *   "status"    the command's, as waitpid() gives it; -1 if it was stopped
 *   "seconds", "output" (its end), "reached" (whether the rule fired), "findings"
 *   "crash"     if any: {"command", "command_line", "signal", "stack"}
 *   "hung"      for each such process: {"command", "command_line", "threads": [{"stack", "spins"}]}
 *   "stayers", "points", "overflowed"     only without stayers
 */
json_t *sweep_run(const struct sweep_run *run);
