#include "support/expect.h"

static struct key_entry *entry;
static struct key_request request;
static uint64_t address;

static void make_region(void)
{
	pair_create();
	entry = add_region(&a, 0, 100, IBV_ACCESS_REMOTE_READ);
	entry->iova = 1000;
	request = (struct key_request){ entry->key, PD, 17, IBV_ACCESS_REMOTE_READ, 1000, 100 };
}

static enum key_verdict verdict(void)
{
	return key_resolve(a.transport.keys, &request, &address);
}

TEST(ranges_are_exact_and_do_not_wrap)
{
	static const struct {
		uint64_t iova, length;
		const char *problem;
	} rows[] = {
		{ 1000, 100, NULL },
		{ 1099, 1, NULL },
		{ 1100, 0, NULL },
		{ 999, 1, "1 bytes before the start" },
		{ 1096, 12, "8 bytes past the end" },
		{ 1001, UINT64_MAX, "past the end" },
		{ UINT64_MAX, 1002, "past the end" },
	};
	char text[160];

	make_region();
	for_each_row(row, rows)
	{
		request.iova = row->iova;
		request.length = row->length;
		assert_int_equal(verdict(), row->problem ? KEY_OUT_OF_RANGE : KEY_OK);
		key_describe(a.transport.keys, &request, KEY_OUT_OF_RANGE, text, sizeof(text));
		if (row->problem)
			assert_contains(text, row->problem);
		else
			assert_int_equal(address, address_of(&a, row->iova - 1000));
	}
}

TEST(every_bit_of_a_key_counts)
{
	make_region();
	a.region->valid = false;
	for (int bit = 0; bit < 32; bit++) {
		request.key = entry->key ^ 1U << bit;
		assert_int_equal(verdict(), KEY_UNKNOWN);
	}
}

TEST(the_domain_is_checked_before_the_rights_and_those_before_the_range)
{
	make_region();
	request.length++;
	request.access = IBV_ACCESS_REMOTE_WRITE;
	assert_int_equal(verdict(), KEY_NO_PERMISSION);
	request.pd++;
	assert_int_equal(verdict(), KEY_WRONG_DOMAIN);
}

TEST(a_type_2_window_serves_one_qp_remotely_and_not_while_it_changes)
{
	make_region();
	entry->kind = KEY_MW_TYPE_2;
	assert_int_equal(verdict(), KEY_WRONG_DOMAIN);
	entry->qpn = request.qpn;
	assert_int_equal(verdict(), KEY_OK);
	entry->version++;
	assert_int_equal(verdict(), KEY_UNKNOWN);
	entry->version++;
	request.access = 0;
	assert_int_equal(verdict(), KEY_UNKNOWN);
}

RUN_PAIR_TESTS(CASE(ranges_are_exact_and_do_not_wrap), CASE(every_bit_of_a_key_counts),
	       CASE(the_domain_is_checked_before_the_rights_and_those_before_the_range),
	       CASE(a_type_2_window_serves_one_qp_remotely_and_not_while_it_changes))
