#include "base/stack.h"
#include "support/unit.h"

static const struct stack *volatile taken;

static NOINLINE void take(void)
{
	taken = stack_here();
}

static NOINLINE void take_deeper(void)
{
	take();
	__asm__ volatile("");
}

/* From one depth, so that only the return addresses differ. */
TEST(callers_on_different_lines_have_different_stacks)
{
	const struct stack *first[2] = { 0 }, *second[2] = { 0 };
	char texts[2][STACK_TEXT_SIZE];

	for (volatile int round = 0; round < 2; round++) {
		take_deeper();
		first[round] = taken;
		take_deeper();
		second[round] = taken;
	}
	assert_non_null(first[0]);
	assert_ptr_equal(first[0], first[1]);
	assert_ptr_equal(second[0], second[1]);
	assert_ptr_not_equal(first[0], second[0]);
	stack_describe(first[0], texts[0]);
	stack_describe(second[0], texts[1]);
	assert_string_not_equal(texts[0], texts[1]);
	assert_non_null(strstr(texts[0], "base_stack+0x"));
}

TEST(a_stack_knows_its_libraries)
{
	char text[STACK_TEXT_SIZE];

	take();
	assert_true(stack_passes_through(taken, "libcmocka."));
	assert_false(stack_passes_through(taken, "librdmacm."));
	stack_describe(NULL, text);
	assert_string_equal(text, "");
}

RUN_TESTS(CASE(callers_on_different_lines_have_different_stacks), CASE(a_stack_knows_its_libraries))
