/* How a QP on the wire finds its window, and shares the budget with other QPs. */
#include "support/expect.h"
#include "transport/budget.h"
#include "transport/recovery.h"

#define ROUND_TRIP (2 * LATENCY)
#define FIRST_WINDOW 16

static void connect_on_wire(uint64_t budget)
{
	setup.window = budget;
	pair_connect();
}

static void write_packets(uint32_t count)
{
	fill(&a, 0, count * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, count * KIB);
}

static uint32_t packets_during(uint64_t duration)
{
	uint32_t before = a.packets_sent;

	run_for(duration);
	return a.packets_sent - before;
}

/* Leaves the congestion window at 64 packets or more. */
static void warm_up(void)
{
	write_packets(7 * FIRST_WINDOW);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	assert_true(a.qp.congestion.window >= 4 * FIRST_WINDOW);
}

TEST(the_window_starts_small_and_doubles_each_round_trip)
{
	connect_on_wire(MIB);
	write_packets(1000);
	assert_int_equal(packets_during(0), FIRST_WINDOW);
	for (uint32_t window = 2 * FIRST_WINDOW; window <= 256; window *= 2)
		assert_int_equal(packets_during(ROUND_TRIP), window);
	settle();
	expect_copied(0, 1000 * KIB);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1);
}

TEST(inside_the_host_there_is_no_slow_start)
{
	pair_connect();
	write_packets(1000);
	assert_int_equal(packets_during(0), 1000);
}

TEST(a_window_that_is_not_used_does_not_grow)
{
	connect_on_wire(MIB);
	for (int i = 0; i < 100; i++) {
		write_packets(1);
		settle();
	}
	write_packets(100);
	assert_int_equal(packets_during(0), FIRST_WINDOW);
}

TEST(after_a_timeout_the_window_starts_again_from_two)
{
	connect_on_wire(MIB);
	warm_up();
	weather.lost = 1000;
	write_packets(200);
	run_for(ACK_TIMEOUT - 1);
	weather.lost = 0;
	assert_int_equal(packets_during(1), 2);
	assert_int_equal(packets_during(ROUND_TRIP), 4);
	assert_int_equal(packets_during(ROUND_TRIP), 8);
	settle();
	expect_sent(1, IBV_WC_SUCCESS);
	assert_int_equal(a.counters[COUNTER_LOCAL_ACK_TIMEOUT_ERR], 1);
}

/* Sends a full window whose ACK takes that long, and returns the size of the next in percent. */
static uint32_t growth_after_round_trip(uint64_t duration)
{
	uint32_t window;

	start_over();
	connect_on_wire(MIB);
	warm_up();
	b.path_full = true;
	write_packets(1000);
	window = packets_during(duration - LATENCY);
	b.path_full = false;
	return 100 * packets_during(LATENCY) / window;
}

TEST(a_round_trip_that_nears_the_timeout_stops_the_growth)
{
	assert_int_equal(growth_after_round_trip(ACK_TIMEOUT / 5), 200);
	assert_in_range(growth_after_round_trip(ACK_TIMEOUT / 3), 50, 100);
	assert_int_equal(a.counters[COUNTER_RECOVERABLE_ERRORS], 0);
}

TEST(nothing_more_goes_to_a_silent_peer_until_it_answers)
{
	setup.attr.timeout = 20;
	connect_on_wire(MIB);
	warm_up();
	b.path_full = true;
	write_packets(4);
	assert_int_equal(packets_during(QUIET_TIME), 4);
	write_packets(100);
	assert_int_equal(packets_during(QUIET_TIME), 0);
	b.path_full = false;
	assert_int_equal(packets_during(LATENCY), 8);
	assert_int_equal(packets_during(ROUND_TRIP), 16);
	settle();
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 3);
	expect_idle(&a);
}

TEST(a_qp_that_has_waited_for_the_budget_overdraws_by_one_packet)
{
	connect_on_wire(64 * KIB);
	a.transport.budget.used = 64 * KIB; /* by other QPs */
	write_packets(3);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(packets_during(QUIET_TIME - 1), 0);
		assert_true(a.requester_blocked);
		assert_int_equal(packets_during(1 + ROUND_TRIP), 1);
		assert_true(a.trace[i].packet.ack_request);
	}
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1);
	assert_int_equal(a.transport.budget.used, 64 * KIB);
}

TEST(overdrafts_have_a_limit)
{
	connect_on_wire(64 * KIB);
	a.transport.budget.used = 96 * KIB;
	write_packets(1);
	assert_int_equal(packets_during(SECOND), 0);
	a.transport.budget.used -= KIB;
	assert_int_equal(packets_during(QUIET_TIME), 1);
}

TEST(a_dead_peer_is_reported_on_time_though_the_budget_is_spent)
{
	connect_on_wire(64 * KIB);
	weather.lost = 1000;
	write_packets(8);
	run_for(0);
	a.transport.budget.used += 128 * KIB;
	run_for(8 * ACK_TIMEOUT - 1);
	assert_int_equal(a.transport.budget.used, 128 * KIB); /* its retries take no share */
	expect_empty(&a.send_cq);
	run_for(1);
	expect_sent(0, IBV_WC_RETRY_EXC_ERR);
}

TEST(a_timeout_leaves_the_budget_alone_while_other_qps_get_acks)
{
	struct qp other = { .transport = &a.transport, .mtu = KIB };

	connect_on_wire(256 * KIB);
	weather.lost = 1000;
	write_packets(1);
	while (a.counters[COUNTER_LOCAL_ACK_TIMEOUT_ERR] < 3) {
		budget_on_ack(&other, 1);
		run_for(QUIET_TIME / 2);
		assert_int_equal(a.transport.budget.withheld, 0);
	}
	run_for(ACK_TIMEOUT);
	assert_int_equal(a.transport.budget.withheld, 128 * KIB);
}

TEST(a_failover_sends_again_at_once_and_spends_no_retry)
{
	setup.attr.retry_cnt = 0;
	connect_on_wire(MIB);
	weather.lost = 1000;
	write_packets(3);
	run_for(MILLISECOND);
	weather.lost = 0;
	recovery_on_failover(&a.qp);
	assert_int_equal(packets_during(ROUND_TRIP), 3);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_copied(0, 3 * KIB);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_RECOVERABLE_ERRORS] = 1);
	expect_idle(&a);
}

TEST(after_a_failover_probes_cover_the_acks_that_the_peer_still_loses)
{
	setup.attr.retry_cnt = 0;
	connect_on_wire(MIB);
	recovery_on_failover(&a.qp);
	assert_int_equal(packets_during(MILLISECOND), 0);
	lose(&b, 0, 2);
	write_packets(1);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_RECOVERABLE_ERRORS] = 2);
}

RUN_PAIR_TESTS(CASE(the_window_starts_small_and_doubles_each_round_trip),
	       CASE(inside_the_host_there_is_no_slow_start),
	       CASE(a_window_that_is_not_used_does_not_grow),
	       CASE(after_a_timeout_the_window_starts_again_from_two),
	       CASE(a_round_trip_that_nears_the_timeout_stops_the_growth),
	       CASE(nothing_more_goes_to_a_silent_peer_until_it_answers),
	       CASE(a_qp_that_has_waited_for_the_budget_overdraws_by_one_packet),
	       CASE(overdrafts_have_a_limit),
	       CASE(a_dead_peer_is_reported_on_time_though_the_budget_is_spent),
	       CASE(a_timeout_leaves_the_budget_alone_while_other_qps_get_acks),
	       CASE(a_failover_sends_again_at_once_and_spends_no_retry),
	       CASE(after_a_failover_probes_cover_the_acks_that_the_peer_still_loses))
