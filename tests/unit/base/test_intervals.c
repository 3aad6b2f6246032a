#include "base/intervals.h"
#include "support/dice.h"
#include "support/unit.h"

#define NODES 60
#define SPACE 300

static struct interval nodes[NODES];
static bool present[NODES];

static struct span random_span(uint64_t *dice, uint32_t longest)
{
	uintptr_t start = roll(dice, SPACE);

	return (struct span){ start, start + 1 + roll(dice, longest) };
}

static unsigned int count_overlapping(struct span span)
{
	unsigned int count = 0;

	for (int i = 0; i < NODES; i++)
		count += present[i] && spans_overlap(nodes[i].span, span);
	return count;
}

static void check_search(const struct intervals *set, struct span span)
{
	unsigned int count = 0;
	uintptr_t previous = 0;

	for (struct interval *node = NULL; (node = intervals_next(set, span, node)); count++) {
		assert_true(present[node - nodes] && spans_overlap(node->span, span));
		assert_true(node->span.start >= previous);
		previous = node->span.start;
	}
	assert_int_equal(count, count_overlapping(span));
}

static void check_cover(const struct intervals *set, struct span span)
{
	struct span covered = intervals_first_covered(set, span);
	uintptr_t at = span.start;

	while (at < span.end && !count_overlapping((struct span){ at, at + 1 }))
		at++;
	assert_int_equal(covered.start, at);
	while (at < span.end && count_overlapping((struct span){ at, at + 1 }))
		at++;
	assert_int_equal(covered.end, at);
}

TEST(searches_agree_with_a_scan)
{
	struct intervals set = { 0 };
	uint64_t dice = 1;

	for (int round = 0; round < 5000; round++) {
		unsigned int i = roll(&dice, NODES);

		if (present[i]) {
			intervals_remove(&set, &nodes[i]);
		} else {
			nodes[i].span = random_span(&dice, 1U << roll(&dice, 7));
			intervals_add(&set, &nodes[i]);
		}
		present[i] = !present[i];
		check_search(&set, random_span(&dice, 50));
		check_cover(&set, random_span(&dice, 50));
	}
}

static unsigned int depth(const struct interval *node)
{
	return node ? 1 + max_u64(depth(node->children[0]), depth(node->children[1])) : 0;
}

TEST(rising_addresses_leave_the_tree_shallow)
{
	static struct interval many[20000];
	struct intervals set = { 0 };

	for (uintptr_t i = 0; i < ARRAY_SIZE(many); i++) {
		many[i].span = (struct span){ i, i + 1 };
		intervals_add(&set, &many[i]);
	}
	assert_in_range(depth(set.root), 15, 80);
}

RUN_TESTS(CASE(searches_agree_with_a_scan), CASE(rising_addresses_leave_the_tree_shallow))
