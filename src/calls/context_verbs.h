/* The control verbs that are inline functions, and call through a pointer in their context. */
#pragma once

#include <infiniband/verbs.h>

/* For a context that has just been opened. */
void context_verbs_wrap(struct ibv_context *context);
