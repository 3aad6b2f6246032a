#include "report/condition.h"
#include "support/unit.h"

static struct condition condition;
static struct reason reason;

TEST(each_operator_allows_its_orderings)
{
	static const char *const rows[][2] = { { "=", "010" }, { "==", "010" }, { "!=", "101" },
					       { "<", "100" }, { "<=", "110" }, { ">", "001" },
					       { ">=", "011" } };
	char text[32];

	for_each_row(row, rows)
	{
		snprintf(text, sizeof(text), "tx_pkts%s5", (*row)[0]);
		assert_int_equal(condition_parse(text, &condition, &reason), 0);
		for (uint64_t i = 0; i < 3; i++)
			assert_int_equal(condition_holds(&condition, 4 + i), (*row)[1][i] == '1');
	}
}

TEST(spellings_of_one_condition_agree)
{
	static const char *const spellings[] = { "tx_bytes>1M",	      " TX_BYTES > 1 MiB\r\n",
						 "tx-bytes>1024k",    "tx_bytes>1048576",
						 "tx_bytes>0x100000", "tx_bytes>1.0mb" };

	for_each_row(text, spellings)
	{
		assert_int_equal(condition_parse(*text, &condition, &reason), 0);
		assert_ptr_equal(condition.counter, counter_info(COUNTER_TX_BYTES));
		assert_int_equal(condition.orderings, IS_GREATER);
		assert_int_equal(condition.bound, MIB);
	}
}

TEST(every_counter_and_gauge_can_be_named)
{
	char text[96];

	for (unsigned int i = 0; i < counter_name_count; i++) {
		snprintf(text, sizeof(text), "%s=0", counter_name_at(i).name);
		assert_int_equal(condition_parse(text, &condition, &reason), 0);
		assert_ptr_equal(condition.counter, counter_name_at(i).info);
	}
}

TEST(a_mistake_is_named)
{
	static const char *const rows[][2] = {
		{ "", "no condition" },
		{ "tx_bytes", "quote it" },
		{ "tx_bytes=>1", "compare with" },
		{ "tx_bytes>", "no value" },
		{ "tx_bytes>-1", "'-1'" },
		{ "tx_pkts>1.5", "whole number" },
		{ "tx_bytes>1e30", "'1e30'" },
		{ "tx_byts>1", "nearest is tx_bytes" },
		{ "finding=0", "is findings" },
		{ "=1", "choose listening" },
		{ "listening>1", "no port" },
		{ "listening=65536", "no port" },
		{ "listening=udp:1", "no port" },
		{ "listening=0", "no port" },
		{ "a\033[2J=1", "'a?[2j'" },
	};

	for_each_row(row, rows)
	{
		assert_int_equal(condition_parse((*row)[0], &condition, &reason), -EINVAL);
		assert_contains(reason.text, (*row)[1]);
	}
}

RUN_TESTS(CASE(each_operator_allows_its_orderings), CASE(spellings_of_one_condition_agree),
	  CASE(every_counter_and_gauge_can_be_named), CASE(a_mistake_is_named))
