#include <stdio.h>

#include "device/calls.h"
#include "fault/parse.h"
#include "support/unit.h"

static struct fault_rule rule;
static struct reason reason;

TEST(a_call_and_its_errno_keep_their_own_spelling)
{
	assert_int_equal(fault_rule_parse(" CALL = IBV-Reg_MR errno=enomem\r\n", &rule, &reason),
			 0);
	assert_string_equal(rule.text, "call=ibv_reg_mr,errno=ENOMEM");
	assert_int_equal(rule.value, CALL_ibv_reg_mr);
	assert_int_equal(rule.error, ENOMEM);
}

TEST(every_call_that_can_fail_has_a_rule)
{
	for (enum call_name name = CALL_ANY; name < CALL_NAMES; name++) {
		char text[FAULT_TEXT_SIZE];

		snprintf(text, sizeof(text), "call=%s", call_infos[name].name);
		assert_int_equal(fault_rule_parse(text, &rule, &reason),
				 call_infos[name].error ? 0 : -EINVAL);
		assert_int_equal(rule.value, name);
	}
}

TEST(a_fatal_rule_for_a_site_waits_for_its_traffic)
{
	assert_int_equal(fault_rule_parse("qp-fatal,site=0123ABcd", &rule, &reason), 0);
	assert_int_equal(rule.site, 0x0123abcd);
	assert_false(rule.immediate);
}

TEST(a_mistake_is_named)
{
	static const char *const rows[][2] = {
		{ "call", "call needs a name" },
		{ "call=ibv_regmr", "the nearest is ibv_reg_mr" },
		{ "call=rdma_destroy_qp", "cannot fail" },
		{ "call=any,errno=0", "'0' is no errno" },
		{ "call=any,errno=4096", "is no errno" },
		{ "create=mr,errno=EWHAT", "is no errno" },
		{ "call=any,direction=tx", "does not apply to call" },
		{ "drop,errno=EIO", "does not apply to drop" },
		{ "call=any,site=12", "is no site" },
		{ "call=any,site=00000000", "is no site" },
		{ "connection", "choose reject, silence, disconnect or remove" },
		{ "connection=reject,step=ready", "choose request or reply" },
		{ "connection=reject,qp=5", "does not apply to connection" },
		{ "drop,step=reply", "does not apply to drop" },
	};

	for_each_row(row, rows)
	{
		assert_int_equal(fault_rule_parse((*row)[0], &rule, &reason), -EINVAL);
		assert_contains(reason.text, (*row)[1]);
	}
}

RUN_TESTS(CASE(a_call_and_its_errno_keep_their_own_spelling),
	  CASE(every_call_that_can_fail_has_a_rule),
	  CASE(a_fatal_rule_for_a_site_waits_for_its_traffic), CASE(a_mistake_is_named))
