/*
 * libibverbs' private table of a provider's functions. Its slots move between versions, so we learn
 * them at run time, from what verbs_set_ops() does to a scratch context.
 */
#pragma once

#include <infiniband/verbs.h>

#define MAX_SLOTS 256

/* `context` is the start of a struct verbs_context, which grows at its front. */
typedef void set_ops_fn(void *context, void *const table[]);

/* All but the first are -1 if libibverbs does not show them. */
struct slots {
	int create_cq_ex, create_qp_ex, create_ah, destroy_ah, alloc_mw, dealloc_mw;
};

/* Finds the struct's end by its `sz`. Returns NULL if there is none within reason. */
struct ibv_context *slots_find_context(void *start);
/* `offset` is that of the ibv_context in the struct. Returns -ENOTSUP if what it finds is odd. */
int slots_learn(set_ops_fn *set_ops, size_t offset, struct slots *slots);
