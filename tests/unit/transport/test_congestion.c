/* What holds a QP back: the shared budget, a full path, loss and congestion marks. */
#include "support/expect.h"
#include "transport/recovery.h"

TEST(the_budget_bounds_what_is_in_flight)
{
	setup.window = 16 * KIB;
	pair_connect();
	open_congestion_window(&a);
	fill(&a, 0, 200 * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, 200 * KIB);
	run_for(0);
	assert_int_equal(a.packets_sent, 16);
	while (step(NEVER / 2))
		assert_in_range(a.transport.budget.used, 0, setup.window * 3 / 2);
	expect_copied(0, 200 * KIB);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1);
	expect_idle(&a);
}

/* Other QPs may use up the budget before its next turn, and only an ACK gives its share back. */
TEST(a_turn_ends_by_asking_for_an_ack)
{
	for (uint32_t small = 0; small < 8; small++) {
		start_over();
		setup.window = MIB;
		pair_connect();
		open_congestion_window(&a);
		for (uint32_t i = 0; i < small; i++)
			post(&a, IBV_WR_RDMA_WRITE, 0, 5 * KIB);
		post(&a, IBV_WR_RDMA_WRITE, 0, 512 * KIB);
		assert_true(run_quantum(&a));
		assert_true(a.trace[a.packets_sent - 1].packet.ack_request);
	}
}

TEST(a_qp_with_a_silent_peer_gives_up_its_share)
{
	setup.window = 16 * KIB;
	setup.attr.timeout = 20;
	pair_connect();
	open_congestion_window(&a);
	weather.lost = 1000;
	post(&a, IBV_WR_RDMA_WRITE, 0, 16 * KIB);
	run_for(MILLISECOND);
	assert_int_equal(a.transport.budget.used, 16 * KIB);
	run_for(100 * MILLISECOND);
	assert_int_equal(a.transport.budget.used, 0);
	assert_int_equal(a.packets_sent, 16);
}

TEST(a_timeout_narrows_the_budget_and_acknowledgements_widen_it)
{
	uint64_t withheld;

	setup.window = 256 * KIB;
	pair_connect();
	weather.lost = 1000;
	post(&a, IBV_WR_RDMA_WRITE, 0, 16 * KIB);
	run_for(100 * MILLISECOND);
	assert_int_equal(a.transport.budget.withheld, 128 * KIB);
	run_for(200 * MILLISECOND);
	withheld = a.transport.budget.withheld;
	assert_int_equal(withheld, 224 * KIB);
	weather.lost = 0;
	run_for(100 * MILLISECOND);
	assert_int_equal(a.transport.budget.withheld, withheld - 16 * KIB / 32);
}

TEST(a_full_path_delays_both_halves_and_loses_nothing)
{
	pair_connect();
	a.path_full = b.path_full = true;
	post(&a, IBV_WR_RDMA_READ, 0, 2 * KIB);
	run_for(SECOND);
	assert_true(a.requester_blocked);
	a.path_full = false;
	run_for(MILLISECOND);
	assert_true(b.responder_blocked);
	b.path_full = false;
	settle();
	expect_counters(&a, [COUNTER_TX_READ_REQ] = 1, [COUNTER_RX_READ_RESP] = 1);
}

TEST(loss_halves_the_window_and_acks_restore_it)
{
	struct congestion congestion;

	congestion_init(&congestion);
	congestion_on_loss(&congestion, 500, MILLISECOND);
	assert_int_equal(congestion.window, 500);
	congestion_on_loss(&congestion, 500, MILLISECOND);
	assert_int_equal(congestion.window, 250);
	for (int i = 0; i < 20; i++)
		congestion_on_loss(&congestion, 1, MILLISECOND);
	assert_int_equal(congestion.window, 8);
	for (int round_trips = 0; round_trips < 100; round_trips++)
		congestion_on_ack(&congestion, congestion.window, congestion.window);
	assert_in_range(congestion.window, 1000, 2000);
}

TEST(loss_on_a_path_with_no_queue_leaves_a_window_that_fills_it)
{
	struct congestion congestion;

	congestion_init(&congestion);
	for (int i = 0; i < 20; i++)
		congestion_on_loss(&congestion, 500, 50 * MICROSECOND);
	assert_int_equal(congestion.window, 96);
	congestion_on_loss(&congestion, 500, 0);
	assert_int_equal(congestion.window, 48);
	congestion_on_loss(&congestion, 500, 50 * MICROSECOND);
	assert_int_equal(congestion.window, 48);
}

TEST(marks_are_all_counted_and_a_burst_gets_one_cnp)
{
	pair_connect();
	a.marks_congestion = b.marks_congestion = true;
	post(&a, IBV_WR_RDMA_WRITE, 0, 20 * KIB);
	settle();
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1, [COUNTER_NP_CNP_PKTS] = 1,
			[COUNTER_NP_ECN_MARKED_ROCE_PACKETS] = 20);
	/* Marked ACKs and CNPs call for no CNP. */
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_RP_CNP_HANDLED] = 1,
			[COUNTER_NP_ECN_MARKED_ROCE_PACKETS] = 2);
}

static uint64_t transfer_time(enum ibv_wr_opcode opcode)
{
	uint64_t start = now, id = a.sends_posted;

	post(&a, opcode, 0, MEMORY_SIZE);
	while (!ring_count(&a.send_cq.ring) && step(NEVER / 2))
		;
	expect_sent(id, IBV_WC_SUCCESS);
	return now - start;
}

TEST(cnps_slow_whoever_sends_the_data_until_they_stop)
{
	for (int reads = 0; reads < 2; reads++) {
		enum ibv_wr_opcode opcode = reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
		struct end *sender = reads ? &b : &a;
		uint64_t free_time;

		start_over();
		setup.window = 32 * KIB;
		pair_connect();
		open_congestion_window(&a);
		free_time = transfer_time(opcode);
		sender->marks_congestion = true;
		assert_true(transfer_time(opcode) + transfer_time(opcode) > 4 * free_time);
		sender->marks_congestion = false;
		run_for(SECOND);
		assert_int_equal(transfer_time(opcode), free_time);
		assert_int_equal(a.counters[COUNTER_RECOVERABLE_ERRORS], 0);
	}
}

TEST(ud_ignores_cnps)
{
	setup.type = IBV_QPT_UD;
	pair_connect();
	forge(&a, (struct packet){ .opcode = OP_CNP });
	expect_counters(&a, [COUNTER_RP_CNP_IGNORED] = 1);
}

TEST(resuming_ends_what_loss_and_marks_have_left)
{
	uint64_t free_time;

	pair_connect();
	free_time = transfer_time(IBV_WR_RDMA_WRITE);
	a.marks_congestion = true;
	lose(&a, MEMORY_SIZE / KIB, 1);
	transfer_time(IBV_WR_RDMA_WRITE);
	a.marks_congestion = false;
	assert_true(transfer_time(IBV_WR_RDMA_WRITE) > free_time);
	recovery_resume(&a.qp);
	assert_int_equal(transfer_time(IBV_WR_RDMA_WRITE), free_time);
}

TEST(resuming_wakes_both_halves_from_the_pause_of_a_capped_path)
{
	for (int reads = 0; reads < 2; reads++) {
		struct end *sender = reads ? &b : &a;

		start_over();
		pair_connect();
		qp_pace(&sender->qp, now + SECOND);
		post(&a, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, 8);
		run_for(MILLISECOND);
		assert_int_equal(sender->packets_sent, 0);
		recovery_resume(&sender->qp);
		run_for(2 * LATENCY);
		expect_sent(0, IBV_WC_SUCCESS);
		expect_idle(sender);
	}
}

TEST(resuming_ends_the_wait_after_an_rnr_nak)
{
	setup.attr.min_rnr_timer = 0; /* 655 ms */
	setup.attr.rnr_retry = 1;
	pair_connect();
	post(&a, IBV_WR_SEND, 0, 8);
	run_for(MILLISECOND);
	recovery_resume(&a.qp); /* too early, which must not use up the only retry */
	run_for(MILLISECOND);
	post_receive(&b, 0, 8);
	recovery_resume(&a.qp);
	run_for(2 * LATENCY);
	expect_sent(0, IBV_WC_SUCCESS);
}

TEST(resuming_ends_the_wait_for_the_next_timeout)
{
	pair_connect();
	lose(&a, 0, 2);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	while (a.packets_sent < 2)
		assert_true(step(NEVER / 2));
	recovery_resume(&a.qp);
	run_for(2 * LATENCY);
	expect_sent(0, IBV_WC_SUCCESS);
}

/* At 80 Mbit/s, 1 MiB takes 105 ms. */
TEST(a_rate_limit_holds_through_marks_and_their_end)
{
	uint64_t start = now;

	setup.attr.rate_limit = 80000;
	pair_connect();
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, IBV_QP_RATE_LIMIT), 0);
	post(&a, IBV_WR_RDMA_WRITE, 0, MIB);
	a.marks_congestion = true;
	run_for(MILLISECOND);
	a.marks_congestion = false;
	while (!ring_count(&a.send_cq.ring))
		assert_true(step(NEVER / 2));
	assert_true(a.counters[COUNTER_RP_CNP_HANDLED]);
	assert_in_range(now - start, 100 * MILLISECOND, 125 * MILLISECOND);
}

RUN_PAIR_TESTS(CASE(a_rate_limit_holds_through_marks_and_their_end),
	       CASE(loss_on_a_path_with_no_queue_leaves_a_window_that_fills_it),
	       CASE(resuming_ends_the_wait_after_an_rnr_nak),
	       CASE(resuming_ends_the_wait_for_the_next_timeout),
	       CASE(the_budget_bounds_what_is_in_flight), CASE(a_turn_ends_by_asking_for_an_ack),
	       CASE(a_qp_with_a_silent_peer_gives_up_its_share),
	       CASE(a_timeout_narrows_the_budget_and_acknowledgements_widen_it),
	       CASE(a_full_path_delays_both_halves_and_loses_nothing),
	       CASE(loss_halves_the_window_and_acks_restore_it),
	       CASE(marks_are_all_counted_and_a_burst_gets_one_cnp),
	       CASE(cnps_slow_whoever_sends_the_data_until_they_stop), CASE(ud_ignores_cnps),
	       CASE(resuming_ends_what_loss_and_marks_have_left),
	       CASE(resuming_wakes_both_halves_from_the_pause_of_a_capped_path))
