/* Outlets, inboxes and the routes between them. */
#include "link/outlet.h"
#include "traffic.h"

#define LINE 64 /* what a packet of send_one() takes of a ring */

static bool sends_envelope(uint32_t psn)
{
	uint64_t before = link_sent_position(alice->link, route_between(alice, bob));
	struct flow flow = alice->path.flow;

	send_one(alice, bob, psn);
	assert_int_equal(progress(bob), 1);
	flow.source_port = 0;
	assert_memory_equal(&arrivals[0].envelope.flow, &flow, sizeof(flow));
	assert_int_equal(arrivals[0].envelope.device, alice->route.envelope.device);
	assert_int_equal(arrivals[0].envelope.member, alice->route.envelope.member);
	return link_sent_position(alice->link, &alice->route) - before > LINE;
}

static struct path *change_path(void)
{
	alice->route.generation = alice->path.gid_generation = 0;
	return &alice->path;
}

TEST(an_envelope_is_sent_only_when_it_changes)
{
	start();
	assert_true(sends_envelope(0));
	assert_false(sends_envelope(1));
	state_withdraw_routes(state);
	assert_false(sends_envelope(2));
	change_path()->flow.source_port++;
	assert_false(sends_envelope(3));
	change_path()->flow.traffic_class++;
	assert_true(sends_envelope(4));
	change_path()->flow.label++;
	assert_true(sends_envelope(5));
	change_path()->flow.dgid = alice->path.flow.sgid;
	assert_true(sends_envelope(6));
	assert_int_equal(arrivals[0].envelope.device, 0);
	state->devices[0].member_count = 2;
	memset(state->devices[0].member_map, 1, sizeof(state->devices[0].member_map));
	state_withdraw_routes(state);
	assert_true(sends_envelope(7));
	assert_int_equal(arrivals[0].envelope.member, 1);
	assert_false(sends_envelope(8));
}

TEST(routes_that_take_turns_keep_their_own_envelopes)
{
	struct route routes[2];

	start();
	for (int i = 0; i < 2; i++) {
		change_path()->flow.hop_limit = 10 + i;
		routes[i] = *route_between(alice, bob);
	}
	for (uint32_t psn = 0; psn < 8; psn++)
		send_frame(alice, &routes[psn / 2 % 2], psn, 8);
	assert_int_equal(progress(bob), 8);
	for (uint32_t psn = 0; psn < 8; psn++)
		assert_int_equal(arrivals[psn].envelope.flow.hop_limit, 10 + psn / 2 % 2);
}

TEST(a_bad_envelope_loses_the_packets_up_to_the_next)
{
	static const struct {
		uint32_t device, member, size;
	} bad[] = { { 2, 0, sizeof(struct envelope) },
		    { UINT32_MAX, 0, sizeof(struct envelope) },
		    { 0, MAX_MEMBERS, sizeof(struct envelope) },
		    { 0, 0, sizeof(struct envelope) - 1 },
		    { 0, 0, sizeof(struct envelope) + 1 },
		    { 0, 0, 0 } };

	start();
	for_each_row(row, bad)
	{
		struct envelope envelopes[2] = { { alice->path.flow, row->device, row->member } };

		change_path()->flow.hop_limit++;
		send_one(alice, bob, 1);
		frame_write(&alice->route.outlet->writer, FRAME_ENVELOPE,
			    &(struct packet){ .length = row->size }, GATHER(envelopes, row->size));
		send_one(alice, bob, 2);
		send_one(carol, bob, 3);
		assert_int_equal(progress(bob), 2);
		assert_int_equal(arrivals[0].packet.psn * arrivals[1].packet.psn, 1 * 3);
		assert_int_equal(counted(bob, 0, COUNTER_RX_ROCE_ERRORS), row - bad + 1);
	}
}

TEST(packets_before_any_envelope_are_refused)
{
	start();
	frame_write(&route_between(alice, bob)->outlet->writer, FRAME_PACKETS,
		    &(struct packet){ .opcode = OP_SEND_ONLY, .span = 1 }, NULL);
	send_one(alice, bob, 1);
	expect_arrivals(bob, "1");
	assert_int_equal(counted(bob, 0, COUNTER_RX_ROCE_ERRORS), 1);
}

TEST(each_sender_wakes_the_reader_once_for_each_sleep)
{
	static const enum attention sleeps[] = { ATTENTION_ASLEEP, ATTENTION_ASLEEP,
						 ATTENTION_WATCHING, ATTENTION_WATCHING };

	start();
	send_one(alice, bob, 0);
	assert_int_equal(wake_ups(bob), 1);
	for_each_row(attention, sleeps)
	{
		link_set_attention(bob->link, *attention);
		for (int round = 0; round < 2; round++) {
			send_one(alice, bob, 0);
			assert_int_equal(wake_ups(bob), !round);
			send_one(carol, bob, 0);
			assert_int_equal(wake_ups(bob), !round);
		}
	}
	link_set_attention(bob->link, ATTENTION_POLLING);
	send_one(alice, bob, 0);
	assert_int_equal(wake_ups(bob), 0);
}

TEST(a_full_ring_takes_acks_and_its_reader_tells_of_room)
{
	uint32_t frames;

	start();
	link_time = 0;
	frames = fill_ring(alice, bob);
	assert_true(link_has_room_for_ack(alice->link, &alice->route));
	assert_true(link_room(carol->link, route_between(carol, bob)));
	assert_int_equal(wake_ups(alice), 0);
	assert_int_equal(progress(bob), frames);
	assert_int_equal(wake_ups(alice), 1);
	assert_true(link_room(alice->link, &alice->route));
}

TEST(a_reader_that_has_stopped_loses_frames_and_blocks_nobody)
{
	uint32_t frames;

	start();
	frames = fill_ring(alice, bob);
	link_time = clock_now() + SECOND;
	for (int i = 0; i < 100; i++, frames++) {
		assert_true(link_room(alice->link, &alice->route));
		send_frame(alice, &alice->route, frames, TEST_MTU);
	}
	assert_true(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS));
	assert_int_equal(progress(bob) + counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), frames);
}

TEST(a_flood_from_one_sender_does_not_starve_another)
{
	uint32_t place = 0;

	start();
	assert_true(fill_ring(alice, bob) > 300);
	send_one(carol, bob, 1000);
	progress(bob);
	while (arrivals[place].packet.psn != 1000)
		place++;
	assert_in_range(place, 0, 64);
}

TEST(a_route_lasts_until_the_state_withdraws_it)
{
	start();
	send_one(alice, bob, 0);
	assert_true(route_is_current(refreshed(alice), &alice->route));
	set_port(0, false);
	assert_false(route_is_current(refreshed(alice), &alice->route));
	send_one(alice, bob, 1);
	assert_int_equal(counted(alice, 0, COUNTER_TX_ROCE_DISCARDS), 1);
	set_port(0, true);
	send_one(alice, bob, 2);
	expect_arrivals(bob, "0 2");
	assert_int_equal(bob->lookups, 1);

	state->devices[1].gids_used = 0;
	state->gid_generation++;
	state_withdraw_routes(state);
	assert_int_equal(route_between(alice, bob)->way, WAY_NOWHERE);
}

TEST(a_port_that_is_down_hears_nothing)
{
	start();
	send_one(alice, bob, 0);
	set_port(1, false);
	expect_arrivals(bob, "");
	set_port(1, true);
	send_one(alice, bob, 1);
	expect_arrivals(bob, "1");
	assert_int_equal(counted(bob, 1, COUNTER_RX_PKTS), 1);
}

TEST(a_lanes_next_owner_is_reached_and_carries_on)
{
	start();
	send_one(alice, bob, 0);
	lane_end(bob);
	send_one(alice, bob, 1);
	assert_int_equal(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), 1);
	lane_begin(bob);
	send_one(alice, bob, 2);
	lane_end(alice);
	lane_begin(alice);
	send_one(alice, bob, 3);
	expect_arrivals(bob, "2 3");
}

TEST(an_idle_ring_still_works_after_it_is_trimmed)
{
	uint32_t frames;

	start();
	frames = fill_ring(alice, bob);
	for (int i = 0; i < 3; i++)
		assert_true(outlets_sweep(alice->link));
	assert_int_equal(progress(bob), frames);
	assert_false(outlets_sweep(alice->link));
	send_one(alice, bob, 1);
	expect_arrivals(bob, "1");
}

TEST(a_sender_waits_for_a_slow_lookup_and_loses_nothing)
{
	start();
	bob->lookup_error = -EAGAIN;
	for (int i = 0; i < 3; i++) {
		assert_int_equal(link_room(alice->link, route_between(alice, bob)), 0);
		assert_false(link_has_room_for_ack(alice->link, &alice->route));
		assert_true(outlet_is_opening(alice->link, bob->number));
		assert_int_equal(outlet_is_overdue(alice->link, bob->number), i > 0);
		link_time = clock_now() + SECOND;
	}
	send_one(alice, carol, 0);
	expect_arrivals(carol, "0");
	bob->lookup_error = 0;
	send_one(alice, bob, 1);
	expect_arrivals(bob, "1");
	assert_false(outlet_is_opening(alice->link, bob->number));
	assert_int_equal(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), 0);
}

TEST(nobody_waits_for_the_lookup_of_a_lane_that_has_ended)
{
	start();
	bob->lookup_error = -EAGAIN;
	assert_int_equal(link_room(alice->link, route_between(alice, bob)), 0);
	lane_end(bob);
	send_one(alice, bob, 0);
	assert_int_equal(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), 1);
	lane_begin(bob);
}

TEST(a_failed_lookup_is_repeated_only_after_a_while)
{
	start();
	bob->lookup_error = -ENOENT;
	send_one(alice, bob, 0);
	bob->lookup_error = 0;
	send_one(alice, bob, 1);
	assert_int_equal(bob->lookups, 1);
	assert_int_equal(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), 2);
	link_time += SECOND;
	send_one(alice, bob, 2);
	expect_arrivals(bob, "2");
}

TEST(a_late_answer_about_a_lanes_last_owner_is_not_used)
{
	start();
	bob->lookup_error = -EAGAIN;
	assert_int_equal(link_room(alice->link, route_between(alice, bob)), 0);
	lane_end(bob);
	lane_begin(bob);
	send_one(alice, bob, 1);
	expect_arrivals(bob, "1");
}

TEST(an_outlet_that_closes_in_mid_round_is_not_written_to)
{
	start();
	fill_ring(alice, bob);
	lane_end(bob);
	lane_begin(bob);
	bob->lookup_error = -ENOENT;
	/* The sender has yet to see the state's change, and so keeps its route. */
	if (link_room(alice->link, &alice->route))
		send_frame(alice, &alice->route, 0, 8);
	else
		send_one(alice, bob, 0);
	assert_int_equal(counted(alice, 1, COUNTER_RX_ROCE_DISCARDS), 1);
}

RUN_TESTS(CASE(an_envelope_is_sent_only_when_it_changes),
	  CASE(routes_that_take_turns_keep_their_own_envelopes),
	  CASE(a_bad_envelope_loses_the_packets_up_to_the_next),
	  CASE(packets_before_any_envelope_are_refused),
	  CASE(each_sender_wakes_the_reader_once_for_each_sleep),
	  CASE(a_full_ring_takes_acks_and_its_reader_tells_of_room),
	  CASE(a_reader_that_has_stopped_loses_frames_and_blocks_nobody),
	  CASE(a_flood_from_one_sender_does_not_starve_another),
	  CASE(a_route_lasts_until_the_state_withdraws_it), CASE(a_port_that_is_down_hears_nothing),
	  CASE(a_lanes_next_owner_is_reached_and_carries_on),
	  CASE(an_idle_ring_still_works_after_it_is_trimmed),
	  CASE(a_sender_waits_for_a_slow_lookup_and_loses_nothing),
	  CASE(nobody_waits_for_the_lookup_of_a_lane_that_has_ended),
	  CASE(a_failed_lookup_is_repeated_only_after_a_while),
	  CASE(a_late_answer_about_a_lanes_last_owner_is_not_used),
	  CASE(an_outlet_that_closes_in_mid_round_is_not_written_to))
