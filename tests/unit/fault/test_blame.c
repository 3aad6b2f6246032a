#include "fault/blame.h"
#include "fault/parse.h"
#include "support/flows.h"
#include "support/unit.h"

static struct fault_rule rules[MAX_FAULT_RULES];

static void set_rule(unsigned int slot, const char *text, uint64_t fired)
{
	struct reason reason;

	memset(rules + slot, 0, (MAX_FAULT_RULES - slot) * sizeof(rules[0]));
	assert_int_equal(fault_rule_parse(text, &rules[slot], &reason), 0);
	rules[slot].id = slot + 1;
	rules[slot].fired = fired;
}

static const struct fault_rule *culprit(enum counter counter)
{
	union ibv_gid peer = gid_of("2001:db8::2");

	return fault_find_culprit(rules, counter,
				  &(struct fault_event){ .device = 1, .qpn = 17, .peer = &peer });
}

TEST(a_rule_is_blamed_only_for_what_it_can_cause)
{
	static const enum counter failures[] = { COUNTER_MAX_RETRY_EXCEEDED,
						 COUNTER_RETRY_RNR_EXCEEDED_ERR,
						 COUNTER_REQ_REMOTE_INVALID_REQUEST,
						 COUNTER_REQ_REMOTE_ACCESS_ERRORS,
						 COUNTER_REMOTE_OP_ERR,
						 COUNTER_LOCAL_QP_OP_ERR };
	static const struct {
		const char *rule;
		enum counter causes;
	} rows[] = { { "drop=1%", COUNTER_MAX_RETRY_EXCEEDED },
		     { "corrupt=1%", COUNTER_MAX_RETRY_EXCEEDED },
		     { "delay=1s", COUNTER_MAX_RETRY_EXCEEDED },
		     { "rate=1mbit", COUNTER_MAX_RETRY_EXCEEDED },
		     { "duplicate=1%", NAMED_COUNTERS },
		     { "ecn=1%", NAMED_COUNTERS },
		     { "rnr", COUNTER_RETRY_RNR_EXCEEDED_ERR },
		     { "nak=sequence", COUNTER_MAX_RETRY_EXCEEDED },
		     { "nak=invalid", COUNTER_REQ_REMOTE_INVALID_REQUEST },
		     { "nak=access", COUNTER_REQ_REMOTE_ACCESS_ERRORS },
		     { "nak=operation", COUNTER_REMOTE_OP_ERR },
		     { "memory", COUNTER_REMOTE_OP_ERR } };

	for_each_row(row, rows) for_each_row(failure, failures)
	{
		set_rule(0, row->rule, 1);
		if (!!culprit(*failure) != (*failure == row->causes))
			fail_msg("%s and %s", row->rule, counter_info(*failure)->name);
	}
}

TEST(the_culprit_has_fired_and_selects_the_qp)
{
	set_rule(0, "drop=1%", 0);
	set_rule(1, "drop=1%,qp=18", 1);
	set_rule(2, "drop=1%,peer=2001:db8::3", 1);
	set_rule(3, "drop=1%,device=uroce0", 1);
	assert_null(culprit(COUNTER_MAX_RETRY_EXCEEDED));
	set_rule(4, "drop=1%,qp=17,peer=2001:db8::2,device=uroce1", 1);
	assert_ptr_equal(culprit(COUNTER_MAX_RETRY_EXCEEDED), &rules[4]);
	assert_contains(fault_advice(&rules[4]).text, rules[4].text);
}

TEST(a_cleared_rule_is_not_blamed)
{
	set_rule(0, "drop=1%", 1);
	rules[0].id = 0;
	assert_null(culprit(COUNTER_MAX_RETRY_EXCEEDED));
}

RUN_TESTS(CASE(a_rule_is_blamed_only_for_what_it_can_cause),
	  CASE(the_culprit_has_fired_and_selects_the_qp), CASE(a_cleared_rule_is_not_blamed))
