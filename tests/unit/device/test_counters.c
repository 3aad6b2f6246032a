#include "device/counters.h"
#include "support/unit.h"

TEST(each_name_is_unique_and_explained)
{
	for (unsigned int i = 0; i < counter_name_count; i++) {
		struct counter_name name = counter_name_at(i);

		for (unsigned int earlier = 0; earlier < i; earlier++)
			assert_string_not_equal(counter_name_at(earlier).name, name.name);
		assert_ptr_equal(counter_find(name.name), name.info);
		assert_true(name.info->meaning[0]);
		assert_true(name.info->kind != KIND_ERROR || name.info->advice[0]);
	}
	assert_null(counter_find("tx_pkt"));
}

TEST(an_alias_shares_its_cell)
{
	assert_ptr_equal(counter_find("np_cnp_sent"), counter_info(COUNTER_NP_CNP_PKTS));
}

RUN_TESTS(CASE(each_name_is_unique_and_explained), CASE(an_alias_shares_its_cell))
