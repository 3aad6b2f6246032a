/* Alice, Bob and Carol are on the hosts a, b and c. */
#include "link/predicted.h"
#include "traffic.h"

static void start_cluster(void)
{
	struct reason reason;

	start();
	assert_int_equal(host_list_parse(&state->settings.hosts, "a,b,c", &reason), 0);
	state->device_count = LANES;
	for (unsigned int host = 0; host < LANES; host++) {
		lane_end(&lanes[host]);
		state->hosts[host].first_device = state->devices[host].host = host;
		state->devices[host].active = true;
		state->lanes[host + 1].host = host;
	}
	for (unsigned int host = 0; host < LANES; host++) {
		lane_begin(&lanes[host]);
		lanes[host].path.device = host;
		lanes[host].path.flow.sgid = host_address(host, 0);
		lanes[host].path.flow.dgid = host_address(host == 1 ? 0 : 1, 0);
	}
}

static void cut(unsigned int from, unsigned int to)
{
	state->hosts[from].unreachable |= HOST_BIT(to);
	state_withdraw_routes(state);
}

static bool is_predictable(void)
{
	const struct route *route = route_between(alice, bob);

	return route_is_predictable(alice->link, route);
}

TEST(what_concerns_other_hosts_leaves_a_route_fast)
{
	start_cluster();
	impose_rule("drop,host=c,direction=both");
	cut(0, 2);
	cut(2, 1);
	set_port(2, false);
	assert_true(is_predictable() && alice->route.answer_is_sure);
	assert_true(alice->route.frame_packets > 1 && refreshed(bob)->takes_all);
	assert_true(link_intercepting(refreshed(carol)));
}

TEST(what_could_stop_the_answer_rules_out_only_the_direct_copy)
{
	for (int obstacle = 0; obstacle < 3; obstacle++) {
		start_cluster();
		if (obstacle == 0)
			cut(1, 0);
		else if (obstacle == 1)
			set_port(1, false);
		else
			impose_rule("drop,host=b,peer=a");
		assert_true(is_predictable());
		assert_false(alice->route.answer_is_sure);
	}
}

TEST(a_partition_loses_packets_that_count_as_sent)
{
	start_cluster();
	send_one(alice, bob, 1);
	cut(0, 1);
	assert_false(is_predictable());
	send_one(alice, bob, 2);
	send_one(bob, alice, 3);
	state->hosts[0].unreachable = 0;
	state_withdraw_routes(state);
	send_one(alice, bob, 4);
	expect_arrivals(bob, "1 4");
	expect_arrivals(alice, "3");
	assert_int_equal(counted(alice, 0, COUNTER_TX_PKTS), 3);
	assert_int_equal(counted(bob, 1, COUNTER_RX_PKTS), 2);
	assert_int_equal(counted(bob, 1, COUNTER_RX_ROCE_DISCARDS), 0);
}

TEST(a_qp_number_of_a_third_host_is_discarded_at_the_address)
{
	struct snapshot snapshot;

	start_cluster();
	send_one(alice, carol, 1);
	expect_arrivals(carol, "");
	state_snapshot(state, 1, &snapshot);
	assert_int_equal(snapshot.counters.cells[COUNTER_RX_ROCE_DISCARDS], 1);
	state_snapshot(state, 0, &snapshot);
	assert_int_equal(snapshot.counters.cells[COUNTER_RX_PKTS], 0);
}

RUN_TESTS(CASE(what_concerns_other_hosts_leaves_a_route_fast),
	  CASE(what_could_stop_the_answer_rules_out_only_the_direct_copy),
	  CASE(a_partition_loses_packets_that_count_as_sent),
	  CASE(a_qp_number_of_a_third_host_is_discarded_at_the_address))
