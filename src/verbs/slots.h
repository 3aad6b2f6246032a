/*
 * libibverbs' private table of a provider's functions. Its slots move between versions, so we learn
 * them at run time, from what verbs_set_ops() does to a scratch context.
 */
#pragma once

#include <infiniband/verbs.h>

#define SLOT_BITS 8
#define MAX_SLOTS (1 << SLOT_BITS)

/* `context` is the start of a struct verbs_context, which grows at its front. */
typedef void set_ops_fn(void *context, void *const table[]);

/* All but the first are -1 if libibverbs does not show them. */
struct slots {
	int create_cq_ex, create_qp_ex, create_ah, destroy_ah, alloc_mw, dealloc_mw;
	int reg_mr, rereg_mr, modify_qp, query_qp, query_device_ex;
	int reg_dmabuf_mr, query_ece, set_ece; /* no pointer shows these; see probe.h */
};

/* A context that belongs to no device. */
struct scratch {
	void *memory; /* to be freed */
	void *start;  /* as verbs_set_ops() takes it */
	struct verbs_context *context;
};

/* Finds the struct's end by its `sz`. Returns NULL if there is none within reason. */
struct ibv_context *slots_find_context(void *start);
/* In both, `offset` is that of the ibv_context in the struct. */
int scratch_create(size_t offset, struct scratch *scratch);
/* Returns -ENOTSUP if what it finds is odd. */
int slots_learn(set_ops_fn *set_ops, size_t offset, struct slots *slots);
