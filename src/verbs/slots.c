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

/* The table is in alphabetical order, and libibverbs shows no pointer for the slot between these.
 */
static int read_slots(const struct verbs_context *scratch, struct slots *slots)
{
	const struct ibv_context_ops *ops = &scratch->context.ops;
	int create_cq = slot_of(ops->_compat_create_cq);

	*slots = (struct slots){ .create_cq_ex = create_cq + 1,
				 .create_qp_ex = slot_of(scratch->create_qp_ex),
				 .create_ah = slot_of(ops->_compat_create_ah),
				 .destroy_ah = slot_of(ops->_compat_destroy_ah),
				 .alloc_mw = slot_of(ops->alloc_mw),
				 .dealloc_mw = slot_of(ops->dealloc_mw) };
	return create_cq >= 0 && slot_of(scratch->ibv_create_flow) == create_cq + 2 ? 0 : -ENOTSUP;
}

int slots_learn(set_ops_fn *set_ops, size_t offset, struct slots *slots)
{
	size_t size = offset + sizeof(struct ibv_context);
	void *table[MAX_SLOTS];
	struct verbs_context *scratch;
	char *memory;
	int error;

	if (offset < offsetof(struct verbs_context, context) - offsetof(struct verbs_context, priv))
		return -ENOTSUP;
	/* Our headers' struct may be longer than the library's, so leave room in front. */
	memory = calloc(1, sizeof(*scratch) + size + PRIVATE_SIZE);
	if (!memory)
		return -ENOMEM;
	for (uintptr_t slot = 0; slot < MAX_SLOTS; slot++)
		table[slot] = (void *)(slot + 1);
	scratch = (struct verbs_context *)(memory + size);
	scratch->sz = size;
	scratch->priv = (void *)(scratch + 1);
	set_ops(memory + sizeof(*scratch), table);
	error = read_slots(scratch, slots);
	free(memory);
	return error;
}
