#include "verbs/slots.h"

#include <stdlib.h>

#include "base/guard.h"

#define MAX_CONTEXT_OFFSET (2 * KIB)
#define PRIVATE_SIZE (2 * MAX_SLOTS * sizeof(void *)) /* its copy of the table, and to spare */

struct ibv_context *slots_find_context(void *start)
{
	for (size_t offset = sizeof(size_t); offset <= MAX_CONTEXT_OFFSET;
	     offset += sizeof(size_t)) {
		size_t size;

		if (guard_copy(&size, (char *)start + offset - sizeof(size), sizeof(size)))
			break;
		if (size == offset + sizeof(struct ibv_context))
			return (struct ibv_context *)((char *)start + offset);
	}
	return NULL;
}

/* A table's entries are their own slots' numbers, plus one. */
static int slot_of(const void *entry)
{
	return (uintptr_t)entry <= MAX_SLOTS ? (int)(uintptr_t)entry - 1 : -1;
}

/* The table is alphabetical, and libibverbs shows no pointer for the slot between these. */
static int read_slots(const struct verbs_context *scratch, struct slots *slots)
{
	const struct ibv_context_ops *ops = &scratch->context.ops;
	int create_cq = slot_of(ops->_compat_create_cq);

	*slots = (struct slots){ .create_cq_ex = create_cq + 1,
				 .create_qp_ex = slot_of(scratch->create_qp_ex),
				 .create_ah = slot_of(ops->_compat_create_ah),
				 .destroy_ah = slot_of(ops->_compat_destroy_ah),
				 .alloc_mw = slot_of(ops->alloc_mw),
				 .dealloc_mw = slot_of(ops->dealloc_mw),
				 .reg_mr = slot_of(ops->_compat_reg_mr),
				 .rereg_mr = slot_of(ops->_compat_rereg_mr),
				 .modify_qp = slot_of(ops->_compat_modify_qp),
				 .query_qp = slot_of(ops->_compat_query_qp),
				 .query_device_ex = slot_of(scratch->query_device_ex),
				 .reg_dmabuf_mr = -1,
				 .query_ece = -1,
				 .set_ece = -1 };
	return create_cq >= 0 && slot_of(scratch->ibv_create_flow) == create_cq + 2 ? 0 : -ENOTSUP;
}

int scratch_create(size_t offset, struct scratch *scratch)
{
	size_t size = offset + sizeof(struct ibv_context);
	char *memory;

	if (offset < offsetof(struct verbs_context, context) - offsetof(struct verbs_context, priv))
		return -ENOTSUP;
	/* Our headers' struct may be longer than the library's, so leave room in front. */
	memory = calloc(1, sizeof(struct verbs_context) + size + PRIVATE_SIZE);
	if (!memory)
		return -ENOMEM;
	*scratch = (struct scratch){ memory, memory + sizeof(struct verbs_context),
				     (struct verbs_context *)(memory + size) };
	scratch->context->sz = size;
	scratch->context->priv = (void *)(scratch->context + 1);
	scratch->context->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	return 0;
}

int slots_learn(set_ops_fn *set_ops, size_t offset, struct slots *slots)
{
	void *table[MAX_SLOTS];
	struct scratch scratch;
	int error = scratch_create(offset, &scratch);

	if (error)
		return error;
	for (uintptr_t slot = 0; slot < MAX_SLOTS; slot++)
		table[slot] = (void *)(slot + 1);
	set_ops(scratch.start, table);
	error = read_slots(scratch.context, slots);
	free(scratch.memory);
	return error;
}
