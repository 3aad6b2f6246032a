#include "base/fd.h"
#include "base/memory.h"
#include "control/directory.h"
#include "support/unit.h"

TEST(only_the_recorded_process_file_owns_a_slot)
{
	int lease = memory_file("lease", 0);
	int first = memory_file("first", 0), second = memory_file("second", 0);

	assert_false(lease_is_owner(lease, 3, first));
	assert_int_equal(lease_set_owner(lease, 3, first), 0);
	assert_true(lease_is_owner(lease, 3, fd_own_duplicate(first)));
	assert_false(lease_is_owner(lease, 3, second));
	assert_false(lease_is_owner(lease, 2, first));
	assert_int_equal(lease_set_owner(lease, 3, second), 0);
	assert_false(lease_is_owner(lease, 3, first));
	assert_true(lease_is_owner(lease, 3, second));
}

RUN_TESTS(CASE(only_the_recorded_process_file_owns_a_slot))
