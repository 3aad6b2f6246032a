/* The check `leaks`. */
#pragma once

#include "check/watch.h"

/* Reports each object of the context. `when` completes "was still alive when". Needs process.lock.
 */
void leaks_check(struct context *context, const char *when);
