#include "support/dice.h"
#include "traffic.h"

static const char *const directions[] = { "tx", "rx" };

static void impose_directed_rule(const char *rule, const char *direction)
{
	char text[FAULT_TEXT_SIZE];

	snprintf(text, sizeof(text), "%s,direction=%s", rule, direction);
	impose_rule(text);
}

static void start_with(const char *rule, const char *direction)
{
	start();
	impose_directed_rule(rule, direction);
}

static void send_range(uint32_t first, uint32_t end)
{
	while (first < end)
		send_one(alice, bob, first++);
}

static void pass_time(uint64_t duration)
{
	link_time += duration;
	progress(alice);
}

static void expect_nothing_held(void)
{
	for_each_row(lane, lanes)
	{
		assert_int_equal(lane->link->stage.held, 0);
		assert_int_equal(link_deadline(lane->link), NEVER);
	}
}

TEST(each_rule_acts_on_single_packets_and_on_those_of_a_frame)
{
	static const struct {
		const char *rule, *psns;
	} outcomes[] = { { "drop,after=1,count=1", "0 2 3" },
			 { "corrupt,after=1,count=1", "0 2 3" },
			 { "duplicate,after=1,count=2", "0 1 1 2 2 3" },
			 { "reorder,after=1,count=1", "0 2 1 3" },
			 { "reorder,count=2", "2 0 1 3" } };

	for (int i = 0; i < 4; i++) {
		for_each_row(outcome, outcomes)
		{
			start_with(outcome->rule, directions[i % 2]);
			if (i < 2)
				send_range(0, 4);
			else
				send_frame(alice, route_between(alice, bob), 0, 4 * TEST_MTU - 1);
			expect_arrivals(bob, outcome->psns);
			assert_int_equal(counted(alice, 0, COUNTER_TX_PKTS), 4);
			assert_int_equal(counted(bob, 1, COUNTER_RX_PKTS),
					 (strlen(outcome->psns) + 1) / 2);
			assert_int_equal(counted(bob, 1, COUNTER_RX_ICRC_ENCAPSULATED),
					 state->faults[0].kind == FAULT_CORRUPT);
			expect_nothing_held();
		}
	}
}

TEST(a_mark_stays_with_its_packet)
{
	for_each_row(direction, directions)
	{
		start_with("ecn,after=1,count=1", *direction);
		send_range(0, 3);
		expect_arrivals(bob, "0 1 2");
		for (int i = 0; i < 3; i++)
			assert_int_equal(flow_congested(&arrivals[i].envelope.flow), i == 1);
	}
}

TEST(a_packet_that_nothing_overtakes_goes_on_in_the_end)
{
	for_each_row(direction, directions)
	{
		start_with("reorder", *direction);
		send_range(0, 2);
		expect_arrivals(bob, "");
		pass_time(2 * MILLISECOND);
		expect_arrivals(bob, "0 1");
		expect_nothing_held();
	}
}

TEST(delayed_packets_keep_their_order)
{
	for_each_row(direction, directions)
	{
		start_with("delay=5ms", *direction);
		send_range(0, 9);
		expect_arrivals(bob, "");
		pass_time(5 * MILLISECOND - 1);
		expect_arrivals(bob, "");
		pass_time(MICROSECOND);
		expect_arrivals(bob, "0 1 2 3 4 5 6 7 8");
		expect_nothing_held();
	}
}

TEST(clearing_the_rules_makes_all_due_in_order)
{
	for_each_row(direction, directions)
	{
		start_with("delay=1s,count=6", *direction);
		impose_directed_rule("reorder,after=6", *direction);
		send_range(0, 9);
		expect_arrivals(bob, "");
		fault_table_clear(state);
		pass_time(0);
		expect_arrivals(bob, "6 7 8 0 1 2 3 4 5");
		expect_nothing_held();
		send_range(9, 10);
		expect_arrivals(bob, "9");
	}
}

TEST(due_packets_wait_for_room_in_the_ring)
{
	uint32_t sent, arrived = 0;

	start_with("delay=1ms", "tx");
	link_time = 0; /* so that the reader never counts as stopped */
	sent = fill_ring(alice, bob);
	assert_true(sent > 4 * FRAME_RING_SIZE / TEST_MTU);
	while (link_deadline(alice->link) != NEVER) {
		pass_time(2 * MILLISECOND);
		assert_true(link_deadline(alice->link) > link_time);
		assert_true(progress(bob));
		for (uint32_t i = 0; i < arrival_count; i++)
			assert_int_equal(arrivals[i].packet.psn, arrived++);
	}
	assert_int_equal(arrived, sent);
	expect_nothing_held();
}

static void reply(struct test_lane *lane, const struct packet *packet)
{
	if (lane == bob)
		send_one(bob, carol, packet->psn);
}

TEST(removing_a_rule_frees_only_the_packets_that_it_holds)
{
	struct reason reason;

	for_each_row(direction, directions)
	{
		start_with("delay=1s,count=2", *direction);
		impose_directed_rule("delay=2s,after=2", *direction);
		send_range(0, 4);
		expect_arrivals(bob, "");
		assert_int_equal(fault_table_remove(state, 2, &reason), 0);
		pass_time(0);
		expect_arrivals(bob, "2 3");
		pass_time(SECOND + MILLISECOND);
		expect_arrivals(bob, "0 1");
		expect_nothing_held();
	}
}

TEST(a_delivery_may_send_while_packets_are_held_both_ways)
{
	start_with("reorder,count=3", "rx");
	send_range(0, 5);
	impose_directed_rule("reorder,count=2", "tx");
	on_delivery = reply;
	expect_arrivals(bob, "3 0 1 2 4");
	expect_arrivals(carol, "1 3 0 2 4");
	expect_nothing_held();
}

static void count_arrivals(struct test_lane *lane, uint32_t *times)
{
	for (uint32_t count = progress(lane); count; count--)
		times[arrivals[count - 1].packet.psn]++;
}

TEST(nothing_is_lost_among_duplicates_delays_and_replies)
{
	enum {
		PACKETS = 300
	};

	for (uint64_t seed = 1; seed <= 20; seed++) {
		uint32_t at_bob[PACKETS] = { 0 }, at_carol[PACKETS] = { 0 }, copies = 0;
		uint64_t dice = seed;

		start_with("duplicate,probability=0.2,seed=1", "both");
		impose_directed_rule("reorder,probability=0.4,seed=1", "both");
		impose_directed_rule("delay=1ms,jitter=1ms,probability=0.2,seed=1", "both");
		for (int i = 0; i < 3; i++)
			state->faults[i].seed = seed;
		on_delivery = reply;
		for (uint32_t step = 0; step < PACKETS + 100; step++) {
			if (step < PACKETS)
				send_one(alice, bob, step);
			pass_time(roll(&dice, 4) * 300 * MICROSECOND);
			count_arrivals(bob, at_bob);
			count_arrivals(carol, at_carol);
		}
		for (uint32_t psn = 0; psn < PACKETS; psn++) {
			assert_in_range(at_bob[psn], 1, 4);
			assert_in_range(at_carol[psn], at_bob[psn], 4 * at_bob[psn]);
			copies += at_carol[psn] - 1;
		}
		assert_int_equal(copies, state->faults[0].fired);
		expect_nothing_held();
	}
}

RUN_TESTS(CASE(each_rule_acts_on_single_packets_and_on_those_of_a_frame),
	  CASE(a_mark_stays_with_its_packet),
	  CASE(a_packet_that_nothing_overtakes_goes_on_in_the_end),
	  CASE(delayed_packets_keep_their_order), CASE(clearing_the_rules_makes_all_due_in_order),
	  CASE(removing_a_rule_frees_only_the_packets_that_it_holds),
	  CASE(due_packets_wait_for_room_in_the_ring),
	  CASE(a_delivery_may_send_while_packets_are_held_both_ways),
	  CASE(nothing_is_lost_among_duplicates_delays_and_replies))
