#include "base/clock.h"
#include "fault/parse.h"
#include "support/flows.h"
#include "support/unit.h"

static struct fault_rule rule;
static struct reason reason;

static struct fault_rule *parse(const char *text)
{
	if (fault_rule_parse(text, &rule, &reason))
		fail_msg("%s: %s", text, reason.text);
	return &rule;
}

TEST(a_bare_kind_always_fires_on_what_is_sent)
{
	assert_int_equal(parse("drop")->kind, FAULT_DROP);
	assert_int_equal(rule.probability, PROBABILITY_ONE);
	assert_int_equal(rule.count, UNLIMITED);
	assert_int_equal(rule.directions, DIRECTION_TX);
	assert_false(rule.seeded);
}

TEST(spelling_is_forgiven)
{
	static const char *const spellings[] = { "drop=25%", "DROP = 25 %", " drop=0.25\n",
						 "drop=.25,", "drop,,probability=2.5e-1" };

	for_each_row(text, spellings)
		assert_int_equal(parse(*text)->probability, PROBABILITY_ONE / 4);
	assert_int_equal(parse("QP_Fatal")->kind, FAULT_QP_FATAL);
}

TEST(white_space_may_part_the_selectors)
{
	static const char *const rows[][2] = {
		{ "drop=2% seed=7", "drop=2%,seed=7" },
		{ " DROP = 2 %\tSeed = 7\r\n", "drop=2%,seed=7" },
		{ "drop=2%, seed=7 , count=1", "drop=2%,seed=7,count=1" },
		{ "drop count=1 opcode = write + read after=3",
		  "drop,count=1,opcode=write+read,after=3" },
		{ "delay=5 ms jitter=1 ms", "delay=5ms,jitter=1ms" },
		{ "qp-fatal qp=17", "qp-fatal,qp=17" },
		{ "bad - response=1%", "bad-response=1%" },
		{ "rate=1 Gb/s peer=::B", "rate=1gb/s,peer=::b" },
	};

	for_each_row(row, rows) assert_string_equal(parse((*row)[0])->text, (*row)[1]);
}

TEST(a_rate_takes_the_usual_spellings_of_bits)
{
	static const char *const spellings[] = {
		"rate=1Gb/s",	    "rate=1gb/s",    "rate=1 Gb/sec",	 "rate=1Gb",
		"rate=1G",	    "rate=1Gbps",    "rate=1GBPS",	 "rate=1GBit/s",
		"rate=1 Gbits/sec", "rate=1000Mb/s", "rate=1000000kb/s", "rate=0.001Tb/s",
		"rate=1e9bps",
	};

	for_each_row(text, spellings) assert_int_equal(parse(*text)->value, 1000000000);
}

TEST(every_selector_lands_in_its_field)
{
	union ibv_gid peer = gid_of("2001:db8::a");

	parse("drop,opcode=write+read_response,after=100,count=1,seed=7,qp=0x4011,device=uroce2,peer=2001:DB8::A,direction=both");
	assert_int_equal(rule.classes, 1 << TRAFFIC_WRITE | 1 << TRAFFIC_READ_RESPONSE);
	assert_int_equal(rule.after, 100);
	assert_int_equal(rule.count, 1);
	assert_true(rule.seeded && rule.seed == 7);
	assert_int_equal(rule.qpn, 0x4011);
	assert_int_equal(rule.devices, 4);
	assert_true(gid_equal(&rule.peer, &peer));
	assert_int_equal(rule.directions, DIRECTION_BOTH);
}

TEST(some_kinds_take_a_value_of_their_own)
{
	assert_int_equal(parse("delay=1.5ms,jitter=200us")->value, 1500 * MICROSECOND);
	assert_int_equal(rule.jitter, 200 * MICROSECOND);
	assert_int_equal(parse("delay=4.1ms")->value, 4100 * MICROSECOND);
	assert_int_equal(parse("rate=100Mbit")->value, 100000000);
	assert_int_equal(parse("delay=2 msec,after=1k")->value, 2 * MILLISECOND);
	assert_int_equal(rule.after, 1024);
	assert_int_equal(parse("nak=access")->value, AETH_NAK_REMOTE_ACCESS);
	assert_int_equal(parse("create=qp")->value, RESOURCE_QP);
	assert_int_equal(parse("late=10%")->value, MILLISECOND);
	assert_int_equal(parse("Arm_Race hold=50us")->value, 50 * MICROSECOND);
}

TEST(a_fatal_fault_strikes_at_once_unless_it_names_traffic)
{
	assert_true(parse("qp-fatal,qp=17")->immediate);
	assert_false(parse("qp-fatal,after=3")->immediate);
	assert_false(parse("cq-error=1%")->immediate);
	assert_int_equal(parse("device-fatal")->count, 1);
}

TEST(mistakes_are_named_with_their_cure)
{
	static const char *const rows[][2] = {
		{ "", "choose drop, corrupt" },
		{ "dorp=1%", "'dorp' is no fault" },
		{ "drop=2", "0% to 100%" },
		{ "drop=-1%", "no probability" },
		{ "drop=", "no probability" },
		{ "drop=1,5%", "no selector" },
		{ "drop=1%,probability=2%", "twice" },
		{ "drop,count", "needs a value" },
		{ "drop,count=0", "from 1 to" },
		{ "drop,after=99999999999999999999", "whole number" },
		{ "drop,qp=0x1000000", "16777215" },
		{ "drop,opcode=write+", "no opcode" },
		{ "drop,device=mlx5_0", "uroce0 to uroce7" },
		{ "drop,peer=host", "IPv4 or IPv6" },
		{ "drop,peer=::", "no peer" },
		{ "drop,direction=up", "tx, rx or both" },
		{ "drop,jitter=1ms", "does not apply" },
		{ "drop,hold=1ms", "does not apply" },
		{ "unordered,hold=0", "above 0" },
		{ "delay", "as in 5ms" },
		{ "delay=5", "as in 5ms" },
		{ "delay=61s", "up to 60s" },
		{ "rate=100", "as in 100mbit" },
		{ "rate=100MBps", "bits, not bytes" },
		{ "rate=1GB/s", "bits, not bytes" },
		{ "rate = 1.5 GB", "bits, not bytes" },
		{ "rate=10MiB/s", "bits, not bytes" },
		{ "rate=1e9Bps", "bits, not bytes" },
		{ "drop=2% sede=7", "'sede' is no selector" },
		{ "drop=2% seed=1 seed=2", "twice" },
		{ "nak", "sequence, invalid, access or operation" },
		{ "create=memory", "choose mr" },
		{ "create=qp,opcode=send", "does not apply" },
	};
	char long_rule[1000] = "";

	for_each_row(row, rows)
	{
		assert_int_equal(fault_rule_parse((*row)[0], &rule, &reason), -EINVAL);
		assert_contains(reason.text, (*row)[1]);
	}
	memset(long_rule, ',', sizeof(long_rule) - 1);
	assert_int_equal(fault_rule_parse(long_rule, &rule, &reason), -EINVAL);
	assert_contains(reason.text, "at most");
}

RUN_TESTS(CASE(a_bare_kind_always_fires_on_what_is_sent), CASE(spelling_is_forgiven),
	  CASE(white_space_may_part_the_selectors), CASE(a_rate_takes_the_usual_spellings_of_bits),
	  CASE(every_selector_lands_in_its_field), CASE(some_kinds_take_a_value_of_their_own),
	  CASE(a_fatal_fault_strikes_at_once_unless_it_names_traffic),
	  CASE(mistakes_are_named_with_their_cure))
