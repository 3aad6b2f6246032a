/* Waiting for a command, while signals and job control work as if uroce had become it. */
#pragma once

#include "base/log.h"

/* What to call every 20 ms meanwhile. */
struct ticker {
	void (*tick)(void *context);
	void *context;
};

/*
 * Has a descendant call `exec`, and returns the command's status as waitpid() gives it, or a
 * negative errno value. `command` is the tail of main()'s argv. Afterwards all signals are blocked,
 * and standard input and output are closed.
 */
int supervise(char **command, int (*exec)(char **command), const struct ticker *ticker,
	      struct reason *reason);
