#include "device/settings.h"
#include "fault/parse.h"
#include "support/unit.h"

static struct settings settings, other;
static struct reason reason;

/* Options are separated by ';', and each begins with its name's first letter. */
static int apply(struct settings *to, const char *options)
{
	static int (*const setters[])(struct settings *, const char *, struct reason *) = {
		['n'] = settings_add_netdev,  ['b'] = settings_set_bond,
		['a'] = settings_set_address, ['l'] = settings_add_limit,
		['f'] = settings_add_fault,
	};
	char text[512], *rest = text;
	int error = 0;

	settings_init(to);
	copy_string(text, sizeof(text), options);
	for (char *option; !error && (option = strsep(&rest, ";")) && *option;)
		error = setters[(int)option[0]](to, strchr(option, ' ') + 1, &reason);
	return error ? error : settings_check(to, &reason);
}

TEST(options_land_in_their_fields)
{
	assert_int_equal(
		apply(&settings,
		      "netdev  Eth0 ;bond a, b;address 192.0.2.1;limit QP = 8;limit memory=1.5G;limit mr=0;fault drop"),
		0);
	assert_string_equal(settings.netdevs[0], "Eth0");
	assert_string_equal(settings.members[1], "b");
	assert_false(settings_bond_is_simulated(&settings));
	assert_int_equal(settings.limits[RESOURCE_QP], 8);
	assert_int_equal(settings.limits[RESOURCE_MR], 0);
	assert_int_equal(settings.limits[RESOURCE_MEMORY], 1536 * MIB);
	assert_int_equal(settings.limits[RESOURCE_CQ], resource_maximum[RESOURCE_CQ]);
	assert_int_equal(settings.fault_count, 1);
	assert_int_equal(apply(&settings, "bond 4"), 0);
	assert_true(settings_bond_is_simulated(&settings) && settings.member_count == 4);
}

TEST(limits_come_in_lists_and_with_units)
{
	static const char *const spellings[] = {
		"limit mr=1k,qp=5,memory=2M",
		"limit MR = 1 K qp=5 memory=2 MiB\r\n",
		"limit mr=0x400, qp=5,;limit memory=2m",
	};

	for_each_row(text, spellings)
	{
		assert_int_equal(apply(&settings, *text), 0);
		assert_int_equal(settings.limits[RESOURCE_MR], 1024);
		assert_int_equal(settings.limits[RESOURCE_QP], 5);
		assert_int_equal(settings.limits[RESOURCE_MEMORY], 2 * MIB);
	}
}

TEST(mistakes_are_named_with_their_cure)
{
	static const char *const rows[][2] = {
		{ "netdev ", "no interface name" },
		{ "netdev sixteen-letters-", "no interface name" },
		{ "netdev a;netdev a", "repeated" },
		{ "netdev a;bond a,b", "repeated" },
		{ "netdev a;bond 2", "give one of them" },
		{ "n 1;n 2;n 3;n 4;n 5;n 6;n 7;n 8;n 9", "at most 8" },
		{ "n 1;n 2;n 3;n 4;n 5;n 6;n 7;n 8;bond a,b;address ::1", "at most 8" },
		{ "bond eth0", "2 to 8 interfaces" },
		{ "bond 1", "2 to 8" },
		{ "bond 9", "2 to 8" },
		{ "bond 1,2,3,4,5,6,7,8,9", "2 to 8" },
		{ "bond a,", "no interface name" },
		{ "bond 2;bond 2", "repeated" },
		{ "bond a,b", "needs --address" },
		{ "address 192.0.2.1", "goes with --bond" },
		{ "address 192.0.2.1/24", "without a prefix length" },
		{ "address 0.0.0.0", "no address" },
		{ "limit qps=1", "choose mr, mw, qp" },
		{ "limit qp", "as in --limit qp=64" },
		{ "limit qp=-1", "whole number" },
		{ "limit qp=1M", "whole number" },
		{ "limit qp=99999999", "from 0 to" },
		{ "limit qp=0.1k", "whole number" },
		{ "limit qp=1.5", "whole number" },
		{ "limit qp=1,000", "'000' is no resource" },
		{ "limit mr=1k,qp", "as in --limit qp=64" },
		{ "limit ", "no resource" },
		{ "limit memory=lots", "as in 64M" },
	};

	for_each_row(row, rows)
	{
		assert_int_equal(apply(&settings, (*row)[0]), -EINVAL);
		assert_contains(reason.text, (*row)[1]);
	}
}

TEST(rules_are_limited_in_number)
{
	settings_init(&settings);
	for (int i = 0; i <= MAX_FAULT_RULES; i++)
		assert_int_equal(settings_add_fault(&settings, "drop", &reason),
				 i < MAX_FAULT_RULES ? 0 : -EINVAL);
}

static int compare(const char *running, const char *wanted)
{
	assert_int_equal(apply(&settings, running), 0);
	assert_int_equal(apply(&other, wanted), 0);
	return settings_compare(&settings, &other, &reason);
}

TEST(settings_are_compared_by_meaning_and_the_difference_is_shown)
{
	static const char *const rows[][3] = {
		{ "", "netdev a", "with the local device, but this asks for --netdev a;" },
		{ "bond 2", "bond 3", "with --bond 2, but this asks for --bond 3;" },
		{ "limit qp=4", "", "with --limit qp=4, but this asks for no --limit;" },
		{ "fault drop", "fault drop;fault ecn", "asks for --fault drop --fault ecn;" },
	};

	assert_int_equal(compare("limit memory=1M;fault drop=7%,seed=1",
				 "fault drop=0.07,seed=1;limit memory=1024k"),
			 0);
	for_each_row(row, rows)
	{
		assert_int_equal(compare((*row)[0], (*row)[1]), -EEXIST);
		assert_contains(reason.text, (*row)[2]);
	}
}

RUN_TESTS(CASE(options_land_in_their_fields), CASE(limits_come_in_lists_and_with_units),
	  CASE(mistakes_are_named_with_their_cure), CASE(rules_are_limited_in_number),
	  CASE(settings_are_compared_by_meaning_and_the_difference_is_shown))
