#include "fault/match.h"
#include "fault/parse.h"
#include "support/flows.h"
#include "support/unit.h"

static struct fault_rule rules[MAX_FAULT_RULES];
static struct fault_history history;
static struct fault_cursor cursor = { .history = &history };
static struct fault_event event;
static union ibv_gid peer;

static void add_rule(unsigned int slot, const char *text)
{
	static uint32_t last_id;
	struct reason reason;

	assert_int_equal(fault_rule_parse(text, &rules[slot], &reason), 0);
	rules[slot].id = ++last_id;
}

/* The cursor stays, as a QP's does when rules are replaced. */
static void only_rule(const char *text)
{
	memset(rules, 0, sizeof(rules));
	add_rule(0, text);
	peer = gid_of("192.0.2.2");
	event = (struct fault_event){ 1, DIRECTION_TX, TRAFFIC_WRITE, 17, &peer, false };
}

static bool fires(void)
{
	unsigned int index = 0;
	uint64_t bits;

	return fault_next(rules, &index, PACKET_FAULTS, &cursor, &event, &bits);
}

/* A bit for each of the next 64 events. */
static uint64_t pattern(void)
{
	uint64_t bits = 0;

	for (int i = 0; i < 64; i++)
		bits |= (uint64_t)fires() << i;
	return bits;
}

TEST(each_selector_narrows_a_rule)
{
	static const char *const rows[][2] = {
		{ "drop,device=uroce1", "drop,device=uroce0" },
		{ "drop,qp=17", "drop,qp=18" },
		{ "drop,opcode=send+write", "drop,opcode=read" },
		{ "drop,peer=192.0.2.2", "drop,peer=192.0.2.3" },
		{ "drop,direction=both", "drop,direction=rx" },
		{ "drop=100%", "drop=0" },
		{ "ecn", "rnr" },
	};

	for_each_row(row, rows)
	{
		only_rule((*row)[0]);
		assert_int_equal(pattern(), UINT64_MAX);
		only_rule((*row)[1]);
		assert_int_equal(pattern(), 0);
	}
}

TEST(after_and_count_see_only_selected_events)
{
	only_rule("drop,opcode=write,after=4,count=2");
	event.class = TRAFFIC_SEND;
	assert_int_equal(pattern(), 0);
	event.class = TRAFFIC_WRITE;
	assert_int_equal(pattern(), 0x30);
	assert_int_equal(rules[0].fired, 2);
}

TEST(a_seed_repeats_whatever_the_qp_number_and_the_acks_between)
{
	uint64_t first, again = 0;

	only_rule("drop=50%,seed=7");
	first = pattern();
	only_rule("drop=50%,seed=7");
	event.qpn++;
	cursor.stream++;
	for (int i = 0; i < 64; i++) {
		event.class = TRAFFIC_ACK;
		fires();
		event.class = TRAFFIC_WRITE;
		again |= (uint64_t)fires() << i;
	}
	assert_int_equal(again, first);
	only_rule("drop=50%,seed=8");
	assert_int_not_equal(pattern(), first);
}

TEST(a_probability_is_kept)
{
	only_rule("drop=2%,seed=1");
	for (int i = 0; i < 100000; i++)
		fires();
	assert_in_range(rules[0].fired, 1850, 2150);
}

TEST(rules_fire_in_order)
{
	unsigned int index = 0;
	uint64_t bits;

	only_rule("ecn");
	add_rule(1, "drop=0");
	add_rule(2, "duplicate");
	assert_ptr_equal(fault_next(rules, &index, PACKET_FAULTS, &cursor, &event, &bits), rules);
	assert_ptr_equal(fault_next(rules, &index, PACKET_FAULTS, &cursor, &event, &bits),
			 rules + 2);
	assert_null(fault_next(rules, &index, PACKET_FAULTS, &cursor, &event, &bits));
}

TEST(creations_are_refused_by_resource_and_ordinal)
{
	only_rule("create=cq,after=1,count=1");
	for (int i = 0; i < 3; i++) {
		assert_false(fault_refuses_creation(rules, 0, RESOURCE_QP));
		assert_int_equal(fault_refuses_creation(rules, 0, RESOURCE_CQ), i == 1 ? EIO : 0);
	}
}

TEST(traffic_is_classed_by_opcode_unless_it_is_management)
{
	assert_int_equal(fault_classify(SERVICE_UD | OP_SEND_ONLY, GSI_QPN), TRAFFIC_CM);
	assert_int_equal(fault_classify(SERVICE_UD | OP_SEND_ONLY, 17), TRAFFIC_SEND);
	assert_int_equal(fault_classify(OP_ATOMIC_ACKNOWLEDGE, 17), TRAFFIC_ACK);
	assert_int_equal(fault_classify(OP_READ_RESPONSE_MIDDLE, 17), TRAFFIC_READ_RESPONSE);
}

RUN_TESTS(CASE(each_selector_narrows_a_rule), CASE(after_and_count_see_only_selected_events),
	  CASE(a_seed_repeats_whatever_the_qp_number_and_the_acks_between),
	  CASE(a_probability_is_kept), CASE(rules_fire_in_order),
	  CASE(creations_are_refused_by_resource_and_ordinal),
	  CASE(traffic_is_classed_by_opcode_unless_it_is_management))
