#include <stdlib.h>

#include "base/patch.h"
#include "support/unit.h"

static volatile long step = 1;

static long add(long value)
{
	return value + step;
}

static long subtract(long value)
{
	return value - step;
}

static long twice(long value)
{
	return 2 * value * step;
}

static void check_diversion(long (*volatile function)(long), long (*replacement)(long))
{
	assert_false(patch_is_present(function));
	assert_int_not_equal(function(-7), replacement(-7));
	assert_int_equal(patch_divert(function, replacement), 0);
	assert_true(patch_is_present(function));
	assert_int_equal(function(-7), replacement(-7));
}

TEST(a_function_goes_to_one_nearby)
{
	check_diversion(add, twice);
}

TEST(a_function_goes_to_one_in_a_distant_library)
{
	check_diversion(subtract, labs);
}

RUN_TESTS(CASE(a_function_goes_to_one_nearby), CASE(a_function_goes_to_one_in_a_distant_library))
