/* RC's answers to loss, duplicates and a receiver that is not ready. */
#include "support/expect.h"

static void write_packets(uint32_t count)
{
	fill(&a, 0, count * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, count * KIB);
}

TEST(a_gap_gets_one_nak_and_the_requester_goes_back)
{
	pair_connect();
	lose(&a, 2, 1);
	write_packets(6);
	settle();
	expect_answer(0, AETH_NAK_SEQUENCE, 2);
	expect_packet(&a, 6, OP_WRITE_MIDDLE, 2);
	assert_int_equal(a.packets_sent, 10);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_copied(0, 6 * KIB);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_PACKET_SEQ_ERR] = 1,
			[COUNTER_RECOVERABLE_ERRORS] = 1);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1, [COUNTER_OUT_OF_SEQUENCE] = 3,
			[COUNTER_OUT_OF_SEQ_REQUEST] = 1, [COUNTER_RX_ROCE_GOOD_PKTS] = 9);
	expect_idle(&a);
}

TEST(a_lost_tail_is_sent_again_after_the_timeout)
{
	pair_connect();
	lose(&a, 2, 1);
	write_packets(3);
	settle();
	expect_packet(&a, 3, OP_WRITE_FIRST, 0);
	assert_int_equal(a.trace[3].time - a.trace[0].time, ACK_TIMEOUT);
	expect_copied(0, 3 * KIB);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1, [COUNTER_LOCAL_ACK_TIMEOUT_ERR] = 1,
			[COUNTER_RECOVERABLE_ERRORS] = 1);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1, [COUNTER_DUPLICATE_REQUEST] = 2);
}

TEST(a_send_whose_ack_was_lost_is_delivered_once)
{
	pair_connect();
	post_receive(&b, 0, 8);
	post_receive(&b, 8, 8);
	lose(&b, 0, 1);
	post(&a, IBV_WR_SEND, 0, 8);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_RDMA_RECVS] = 1,
			[COUNTER_DUPLICATE_REQUEST] = 1);
}

TEST(a_short_timeout_has_a_floor)
{
	setup.attr.timeout = 1;
	pair_connect();
	lose(&a, 0, 1);
	write_packets(1);
	settle();
	assert_int_equal(a.trace[1].time - a.trace[0].time, 4096 << MIN_ACK_TIMEOUT);
}

TEST(a_timeout_of_zero_waits_for_ever)
{
	setup.attr.timeout = 0;
	pair_connect();
	lose(&a, 0, 1);
	write_packets(1);
	run_for(86400 * SECOND);
	assert_int_equal(a.packets_sent, 1);
	expect_empty(&a.send_cq);
}

TEST(retries_run_out_even_at_seven)
{
	static const uint8_t counts[] = { 0, 3, 7 };

	for_each_row(retries, counts)
	{
		start_over();
		setup.attr.retry_cnt = *retries;
		setup.window = 64 * KIB;
		pair_connect();
		weather.lost = 1000;
		write_packets(1);
		write_packets(1);
		settle();
		assert_int_equal(a.packets_sent, 2 * (*retries + 1));
		expect_sent(0, IBV_WC_RETRY_EXC_ERR);
		expect_sent(1, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(a.qp.state, IBV_QPS_ERR);
		assert_int_equal(a.failures, 1);
		expect_counters(
			&a, [COUNTER_TX_WRITE_REQ] = 2, [COUNTER_LOCAL_ACK_TIMEOUT_ERR] = *retries,
			[COUNTER_RECOVERABLE_ERRORS] = *retries, [COUNTER_MAX_RETRY_EXCEEDED] = 1,
			[COUNTER_REQ_CQE_ERROR] = 2, [COUNTER_REQ_CQE_FLUSH_ERROR] = 1);
		expect_idle(&a);
	}
}

TEST(progress_restores_the_retries)
{
	setup.attr.retry_cnt = 1;
	pair_connect();
	for (uint32_t i = 0; i < 3; i++) {
		lose(&a, i, 1);
		write_packets(1);
		run_for(2 * SECOND);
		expect_sent(i, IBV_WC_SUCCESS);
	}
	assert_int_equal(a.counters[COUNTER_LOCAL_ACK_TIMEOUT_ERR], 3);
}

TEST(a_probe_on_a_lossy_path_spends_no_retry)
{
	setup.attr.retry_cnt = 1;
	pair_connect();
	lose(&a, 0, 1);
	write_packets(2);
	settle();
	lose(&a, 2, 3);
	write_packets(1);
	run_for(ACK_TIMEOUT / 2);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_SUCCESS);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 2, [COUNTER_PACKET_SEQ_ERR] = 1,
			[COUNTER_RECOVERABLE_ERRORS] = 4);
}

TEST(the_ece_option_leaves_a_lost_tail_to_the_timeout)
{
	pair_connect();
	a.qp.never_probes = true;
	lose(&a, 0, 1);
	write_packets(2);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	lose(&a, 2, 1);
	write_packets(1);
	run_for(ACK_TIMEOUT / 2);
	expect_empty(&a.send_cq);
	settle();
	expect_sent(1, IBV_WC_SUCCESS);
}

TEST(probes_do_not_put_off_the_failure)
{
	setup.attr.retry_cnt = 1;
	pair_connect();
	lose(&a, 0, 1);
	write_packets(2);
	settle();
	weather.lost = 1000;
	write_packets(1);
	run_for(2 * ACK_TIMEOUT);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_RETRY_EXC_ERR);
}

TEST(a_missing_response_is_one_implied_nak_and_the_rest_is_read_again)
{
	pair_connect();
	fill(&b, 0, 6 * KIB);
	lose(&b, 2, 1);
	post(&a, IBV_WR_RDMA_READ, 0, 6 * KIB);
	settle();
	expect_packet(&a, 1, OP_READ_REQUEST, 2);
	assert_int_equal(a.trace[1].packet.va, address_of(&b, 2 * KIB));
	assert_int_equal(a.trace[1].packet.dma_length, 4 * KIB);
	expect_packet(&b, 6, OP_READ_RESPONSE_FIRST, 2);
	expect_copied(0, 6 * KIB);
	expect_counters(&a, [COUNTER_TX_READ_REQ] = 1, [COUNTER_RX_READ_RESP] = 1,
			[COUNTER_IMPLIED_NAK_SEQ_ERR] = 1, [COUNTER_RECOVERABLE_ERRORS] = 1);
	expect_counters(&b, [COUNTER_RX_READ_REQUESTS] = 1, [COUNTER_TX_READ_RESP] = 1,
			[COUNTER_DUPLICATE_REQUEST] = 1);
}

TEST(an_ack_past_a_lost_atomic_response_replays_it_without_running_it)
{
	pair_connect();
	*word_at(&b, 4096) = 7;
	lose(&b, 0, 1);
	post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 4096, 8);
	write_packets(1);
	settle();
	assert_int_equal(*word_at(&a, 4096), 7);
	assert_int_equal(*word_at(&b, 4096), 8);
	expect_counters(&a, [COUNTER_TX_ATOMIC_REQ] = 1, [COUNTER_TX_WRITE_REQ] = 1,
			[COUNTER_IMPLIED_NAK_SEQ_ERR] = 1, [COUNTER_RECOVERABLE_ERRORS] = 1);
	expect_counters(&b, [COUNTER_RX_ATOMIC_REQUESTS] = 1, [COUNTER_RX_WRITE_REQUESTS] = 1,
			[COUNTER_DUPLICATE_REQUEST] = 2);
}

TEST(a_forgotten_atomic_is_not_run_again)
{
	struct packet first;

	pair_connect();
	for (int i = 0; i < 6; i++)
		post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	settle();
	first = a.trace[0].packet;
	forge(&b, first);
	settle();
	assert_int_equal(*word_at(&b, 0), 6);
	assert_int_equal(b.packets_sent, 6);
}

TEST(a_frame_that_is_partly_old_is_taken_from_where_it_is_new)
{
	pair_connect();
	post_receive(&b, 0, 4 * KIB);
	fill(&a, 0, 4 * KIB);
	forge(&b, (struct packet){ .opcode = OP_SEND_FIRST, .psn = psn_at(0), .length = KIB });
	post(&a, IBV_WR_SEND, 0, 4 * KIB);
	settle();
	expect_copied(0, 4 * KIB);
	expect_counters(&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_RDMA_RECVS] = 1,
			[COUNTER_DUPLICATE_REQUEST] = 1, [COUNTER_RX_ROCE_GOOD_PKTS] = 5);
}

TEST(answers_to_what_is_not_in_flight_change_nothing)
{
	static const uint8_t syndromes[] = { AETH_ACK_UNLIMITED, AETH_RNR_NAK, AETH_NAK_SEQUENCE,
					     AETH_NAK_REMOTE_ACCESS };
	static const uint32_t strays[] = { -1, 1, 1 << 23 };

	pair_connect();
	weather.lost = 1000;
	write_packets(1);
	run_for(0);
	for_each_row(syndrome, syndromes) for_each_row(n, strays) forge(
		&a, (struct packet){
			    .opcode = OP_ACKNOWLEDGE, .psn = psn_at(*n), .syndrome = *syndrome });
	expect_empty(&a.send_cq);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1);
}

TEST(rnr_waits_as_long_as_each_timer_code_says)
{
	static const uint32_t tens_of_microseconds[32] = {
		65536, 1,    2,	   3,	 4,    6,     8,     12,    16,	   24,	  32,
		48,    64,   96,   128,	 192,  256,   384,   512,   768,   1024,  1536,
		2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
	};

	for (uint8_t code = 0; code < 32; code++) {
		start_over();
		setup.attr.min_rnr_timer = code;
		setup.attr.rnr_retry = 1;
		pair_connect();
		post(&a, IBV_WR_SEND, 0, 8);
		settle();
		expect_answer(0, AETH_RNR_NAK | code, 0);
		assert_int_equal(a.trace[1].time - a.trace[0].time,
				 2 * LATENCY + tens_of_microseconds[code] * 10 * MICROSECOND);
	}
}

TEST(rnr_retries_run_out)
{
	setup.attr.rnr_retry = 2;
	pair_connect();
	post(&a, IBV_WR_SEND, 0, 2 * KIB);
	settle();
	expect_sent(0, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(b.qp.state, IBV_QPS_RTS);
	expect_counters(&a, [COUNTER_TX_SEND_REQ] = 1, [COUNTER_RDMA_SENDS] = 1,
			[COUNTER_RNR_NAK_RETRY_ERR] = 3, [COUNTER_RETRY_RNR_EXCEEDED_ERR] = 1,
			[COUNTER_REQ_CQE_ERROR] = 1);
	expect_counters(&b, [COUNTER_OUT_OF_BUFFER] = 3, [COUNTER_SEND_RNR_ERR] = 3,
			[COUNTER_OUT_OF_SEQUENCE] = 3);
	expect_idle(&a);
}

TEST(seven_rnr_retries_are_endless_and_spend_no_other_retry)
{
	setup.attr.retry_cnt = 0;
	pair_connect();
	post(&a, IBV_WR_SEND, 0, 8);
	run_for(200 * (RNR_DELAY + 2 * LATENCY) - LATENCY);
	post_receive(&b, 0, 8);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_counters(&a, [COUNTER_TX_SEND_REQ] = 1, [COUNTER_RDMA_SENDS] = 1,
			[COUNTER_RNR_NAK_RETRY_ERR] = 200);
}

TEST(a_write_with_immediate_meets_rnr_at_its_last_packet)
{
	pair_connect();
	fill(&a, 0, 3 * KIB);
	post(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 0, 3 * KIB);
	run_for(RNR_DELAY);
	post_receive(&b, 0, 0);
	settle();
	expect_answer(0, AETH_RNR_NAK | 12, 2);
	expect_packet(&a, 3, OP_WRITE_LAST_IMM, 2);
	assert_int_equal(expect_received(0, IBV_WC_SUCCESS).byte_len, 3 * KIB);
	expect_copied(0, 3 * KIB);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1, [COUNTER_RDMA_RECVS] = 1,
			[COUNTER_OUT_OF_BUFFER] = 1, [COUNTER_SEND_RNR_ERR] = 1);
}

TEST(a_fatal_nak_waits_for_the_responses_before_it)
{
	pair_connect();
	fill(&b, 0, 2 * KIB);
	post(&a, IBV_WR_RDMA_READ, 0, 2 * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8)->remote.rkey++;
	settle();
	expect_answer(2, AETH_NAK_REMOTE_ACCESS, 2);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_sent(1, IBV_WC_REM_ACCESS_ERR);
	expect_copied(0, 2 * KIB);
}

TEST(with_a_lazy_clock_the_timeout_counts_from_when_it_is_read)
{
	setup.lazy_clock = true;
	pair_connect();
	now += SECOND;
	lose(&a, 0, 1);
	write_packets(1);
	serve(&a);
	assert_int_equal(qp_deadline(&a.qp), NEVER);
	now += MILLISECOND;
	settle();
	assert_int_equal(a.trace[1].time - a.trace[0].time, MILLISECOND + ACK_TIMEOUT);
	expect_sent(0, IBV_WC_SUCCESS);
	expect_idle(&a);
}

RUN_PAIR_TESTS(CASE(a_gap_gets_one_nak_and_the_requester_goes_back),
	       CASE(a_lost_tail_is_sent_again_after_the_timeout),
	       CASE(a_send_whose_ack_was_lost_is_delivered_once), CASE(a_short_timeout_has_a_floor),
	       CASE(a_timeout_of_zero_waits_for_ever), CASE(retries_run_out_even_at_seven),
	       CASE(progress_restores_the_retries), CASE(a_probe_on_a_lossy_path_spends_no_retry),
	       CASE(the_ece_option_leaves_a_lost_tail_to_the_timeout),
	       CASE(probes_do_not_put_off_the_failure),
	       CASE(a_missing_response_is_one_implied_nak_and_the_rest_is_read_again),
	       CASE(an_ack_past_a_lost_atomic_response_replays_it_without_running_it),
	       CASE(a_forgotten_atomic_is_not_run_again),
	       CASE(a_frame_that_is_partly_old_is_taken_from_where_it_is_new),
	       CASE(answers_to_what_is_not_in_flight_change_nothing),
	       CASE(rnr_waits_as_long_as_each_timer_code_says), CASE(rnr_retries_run_out),
	       CASE(seven_rnr_retries_are_endless_and_spend_no_other_retry),
	       CASE(a_write_with_immediate_meets_rnr_at_its_last_packet),
	       CASE(a_fatal_nak_waits_for_the_responses_before_it),
	       CASE(with_a_lazy_clock_the_timeout_counts_from_when_it_is_read))
