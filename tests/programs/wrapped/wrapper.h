/* Counts a context's calls by replacing its public pointers, as tracing tools do. */
#ifndef WRAPPED_WRAPPER_H
#define WRAPPED_WRAPPER_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct wrapper {
	struct ibv_context_ops inner, outer;
	unsigned long sends, receives, completions;
};

/* Each program or library that links wrapper.c has its own. */
#pragma GCC visibility push(hidden)
extern struct wrapper wrapper;

/* Wraps the context if it is the first, and WRAP_AFTER names this moment: "open" or "cq". */
void wrap_after(const char *moment, struct ibv_context *context);
#pragma GCC visibility pop

#endif
