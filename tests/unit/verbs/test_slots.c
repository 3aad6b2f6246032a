#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/guard.h"
#include "support/unit.h"
#include "verbs/slots.h"

#define NOWHERE (-1)
#define TABLE_LENGTH 100

/* A libibverbs: the size of its struct verbs_context, and where its table has two verbs. */
static const struct library {
	size_t size;
	int create_cq, create_flow;
} * library;

/* The struct grows at its front, so all that we know of it is counted from its end. */
#define FIELD(start, name)                                                          \
	((void **)((char *)(start) + library->size - sizeof(struct verbs_context) + \
		   offsetof(struct verbs_context, name)))

static void set_ops(void *start, void *const table[])
{
	void **newest = start;

	assert_int_equal(*(size_t *)FIELD(start, sz), library->size);
	memcpy((void **)*FIELD(start, priv) + 32, table, TABLE_LENGTH * sizeof(void *));
	while (newest < FIELD(start, priv))
		*newest++ = table[TABLE_LENGTH - 1];
	if (library->create_cq != NOWHERE)
		*FIELD(start, context.ops._compat_create_cq) = table[library->create_cq];
	if (library->create_flow != NOWHERE)
		*FIELD(start, ibv_create_flow) = table[library->create_flow];
}

static int learn(const struct library *from, struct slots *slots)
{
	library = from;
	return slots_learn(set_ops, from->size - sizeof(struct ibv_context), slots);
}

TEST(the_slot_is_learned_whatever_the_size_and_wherever_it_has_moved)
{
	static const struct library libraries[] = {
		{ 648, 15, 17 }, { 696, 16, 18 }, { 696, 19, 21 }, { 600, 0, 2 }, { 2048, 90, 92 },
	};
	struct slots slots;

	for_each_row(row, libraries)
	{
		assert_int_equal(learn(row, &slots), 0);
		assert_int_equal(slots.create_cq_ex, row->create_cq + 1);
	}
}

TEST(an_order_that_leaves_doubt_is_refused)
{
	static const struct library libraries[] = {
		{ 648, 15, 16 },	   { 648, 15, 18 },	{ 696, 17, 15 },
		{ 696, 15, 15 },	   { 648, NOWHERE, 1 }, { 648, 15, NOWHERE },
		{ 696, NOWHERE, NOWHERE },
	};
	struct slots slots;

	for_each_row(row, libraries) assert_int_equal(learn(row, &slots), -ENOTSUP);
}

static void set_own_functions(void *start, void *const table[])
{
	*FIELD(start, context.ops._compat_create_cq) = set_ops;
	*FIELD(start, ibv_create_flow) = (char *)set_ops + 2;
}

TEST(pointers_that_are_not_from_the_table_are_refused)
{
	static const struct library wrapping = { .size = 648 };
	struct slots slots;

	library = &wrapping;
	assert_int_equal(
		slots_learn(set_own_functions, library->size - sizeof(struct ibv_context), &slots),
		-ENOTSUP);
}

TEST(a_struct_too_short_for_its_private_part_is_not_tried)
{
	struct slots slots;

	assert_int_equal(slots_learn(NULL, sizeof(size_t), &slots), -ENOTSUP);
}

TEST(the_context_is_found_by_the_structs_size)
{
	static const size_t sizes[] = { 600, 648, 696, 2048 };

	for_each_row(size, sizes)
	{
		size_t words[512] = { 0 }, offset = *size - sizeof(struct ibv_context);

		assert_null(slots_find_context(words));
		words[0] = words[offset / sizeof(size_t) - 1] = *size;
		assert_ptr_equal(slots_find_context(words), (char *)words + offset);
	}
}

TEST(the_search_stops_at_unreadable_memory)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	guard_install(sigaction);
	assert_int_equal(mprotect(pages, page, PROT_READ), 0);
	assert_null(slots_find_context(pages + page - 64));
}

RUN_TESTS(CASE(the_slot_is_learned_whatever_the_size_and_wherever_it_has_moved),
	  CASE(an_order_that_leaves_doubt_is_refused),
	  CASE(pointers_that_are_not_from_the_table_are_refused),
	  CASE(a_struct_too_short_for_its_private_part_is_not_tried),
	  CASE(the_context_is_found_by_the_structs_size),
	  CASE(the_search_stops_at_unreadable_memory))
