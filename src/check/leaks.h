/* The check `leaks`. */
#pragma once

#include "check/watch.h"

/* Reports the context's objects. `when` completes "was still alive when". Needs process.lock. */
void leaks_check(struct context *context, const char *when);
