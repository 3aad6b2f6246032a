/* RC on a network that loses nothing. */
#include "support/expect.h"

TEST(a_send_is_cut_at_the_mtu_and_acknowledged_once_across_the_psn_wrap)
{
	struct completion completion;

	pair_connect();
	fill(&a, 0, 4096);
	post_receive(&b, 0, 4096);
	post(&a, IBV_WR_SEND, 0, 3001);
	settle();
	expect_packet(&a, 0, OP_SEND_FIRST, 0);
	expect_packet(&a, 1, OP_SEND_MIDDLE, 1);
	expect_packet(&a, 2, OP_SEND_LAST, 2);
	assert_int_equal(a.trace[2].packet.psn, 0);
	expect_answer(0, AETH_ACK_UNLIMITED, 2);
	assert_int_equal(b.trace[0].packet.msn, 1);
	assert_int_equal(expect_sent(0, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	completion = expect_received(0, IBV_WC_SUCCESS);
	assert_int_equal(completion.byte_len, 3001);
	assert_int_equal(completion.qpn, b.qp.qpn);
	expect_copied(0, 3001);
	assert_int_equal(b.memory[3001], 0);
	expect_counters(&a, [COUNTER_TX_SEND_REQ] = 1, [COUNTER_RDMA_SENDS] = 1,
			[COUNTER_RX_ROCE_GOOD_PKTS] = 1, [COUNTER_RX_ROCE_GOOD_BYTES] = 48);
	expect_counters(
		&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_RDMA_RECVS] = 1,
		[COUNTER_RX_ROCE_GOOD_PKTS] = 3, [COUNTER_RX_ROCE_GOOD_BYTES] = 3004 + 3 * 44);
	expect_idle(&a);
}

TEST(a_write_takes_a_receive_only_for_its_immediate)
{
	struct completion completion;

	pair_connect();
	fill(&a, 0, 8192);
	post_receive(&b, 0, 0);
	post(&a, IBV_WR_RDMA_WRITE, 0, 4096);
	post(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 4096, 2048)->immediate = 0x01020304;
	settle();
	expect_packet(&a, 5, OP_WRITE_LAST_IMM, 5);
	assert_int_equal(a.trace[5].packet.immediate, 0x01020304);
	completion = expect_received(0, IBV_WC_SUCCESS);
	assert_int_equal(completion.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(completion.flags, IBV_WC_WITH_IMM);
	assert_int_equal(completion.immediate, htobe32(0x01020304));
	assert_int_equal(completion.byte_len, 2048);
	expect_copied(0, 6144);
	assert_true(b.transport.memory_written);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 2);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 2, [COUNTER_RDMA_RECVS] = 1,
			[COUNTER_RX_ROCE_GOOD_BYTES] = 6144 + 6 * 44 + 2 * 16 + 4);
}

TEST(a_read_takes_a_psn_for_each_response)
{
	pair_connect();
	fill(&b, 0, 4096);
	post(&a, IBV_WR_RDMA_READ, 0, 2049);
	post(&a, IBV_WR_RDMA_READ, 2049, 1);
	settle();
	expect_packet(&a, 1, OP_READ_REQUEST, 3);
	expect_packet(&b, 0, OP_READ_RESPONSE_FIRST, 0);
	expect_packet(&b, 1, OP_READ_RESPONSE_MIDDLE, 1);
	expect_packet(&b, 2, OP_READ_RESPONSE_LAST, 2);
	expect_packet(&b, 3, OP_READ_RESPONSE_ONLY, 3);
	assert_int_equal(expect_sent(0, IBV_WC_SUCCESS).byte_len, 2049);
	expect_copied(0, 2050);
	expect_counters(&a, [COUNTER_TX_READ_REQ] = 2, [COUNTER_RX_READ_RESP] = 2,
			[COUNTER_RX_ROCE_GOOD_BYTES] = 2052 + 4 + 4 * 44 + 3 * 4);
	expect_counters(&b, [COUNTER_RX_READ_REQUESTS] = 2, [COUNTER_TX_READ_RESP] = 2);
}

TEST(a_long_read_on_the_wire_goes_in_parts_and_counts_once)
{
	static const uint64_t windows[] = { 128 * KIB, 32 * KIB };

	for_each_row(window, windows)
	{
		start_over();
		setup.window = *window;
		setup.attr.path_mtu = IBV_MTU_256;
		pair_connect();
		fill(&b, 0, 100000);
		post(&a, IBV_WR_RDMA_READ, 0, 100000);
		settle();
		assert_true(a.packets_sent > 1);
		expect_copied(0, 100000);
		expect_counters(&a, [COUNTER_TX_READ_REQ] = 1, [COUNTER_RX_READ_RESP] = 1);
		expect_counters(&b, [COUNTER_RX_READ_REQUESTS] = 1, [COUNTER_TX_READ_RESP] = 1);
		expect_idle(&a);
	}
}

TEST(atomics_return_what_was_there)
{
	struct send_wqe *wqe;

	pair_connect();
	*word_at(&b, 0) = 41;
	*word_at(&b, 8) = 1;
	*word_at(&b, 16) = 2;
	post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	for (uint32_t offset = 8; offset <= 16; offset += 8) {
		wqe = post(&a, IBV_WR_ATOMIC_CMP_AND_SWP, offset, 8);
		wqe->remote.swap = 99;
	}
	settle();
	assert_memory_equal(a.memory, ((uint64_t[]){ 41, 1, 2 }), 24);
	assert_memory_equal(b.memory, ((uint64_t[]){ 42, 99, 2 }), 24);
	assert_int_equal(expect_sent(0, IBV_WC_SUCCESS).opcode, IBV_WC_FETCH_ADD);
	assert_int_equal(expect_sent(1, IBV_WC_SUCCESS).opcode, IBV_WC_COMP_SWAP);
	expect_counters(&a, [COUNTER_TX_ATOMIC_REQ] = 3);
	expect_counters(&b, [COUNTER_RX_ATOMIC_REQUESTS] = 3);
}

TEST(an_atomic_write_is_a_write_that_a_program_may_be_watching_for)
{
	pair_connect();
	fill(&a, 0, 8);
	post(&a, IBV_WR_ATOMIC_WRITE, 0, 8);
	settle();
	expect_packet(&b, 0, OP_READ_RESPONSE_ONLY, 0);
	assert_int_equal(expect_sent(0, IBV_WC_SUCCESS).opcode, IBV_WC_ATOMIC_WRITE);
	expect_copied(0, 8);
	assert_true(b.transport.memory_written);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 1);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1);
}

TEST(empty_messages_need_no_key)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };

	pair_connect();
	post_receive(&b, 0, 0);
	for_each_row(opcode, opcodes) post(&a, *opcode, 0, 0);
	a.region->valid = b.region->valid = false;
	settle();
	for (uint64_t id = 0; id < ARRAY_SIZE(opcodes); id++)
		expect_sent(id, IBV_WC_SUCCESS);
	assert_int_equal(expect_received(0, IBV_WC_SUCCESS).byte_len, 0);
}

static void split(struct ibv_sge list[3], const struct end *end, uint32_t first, uint32_t total)
{
	list[0] = sge_at(end, 8192, first);
	list[1] = (struct ibv_sge){ 0, 0, 0 };
	list[2] = sge_at(end, 0, total - first);
}

TEST(scatter_lists_need_not_match_each_other_or_the_packets)
{
	struct ibv_sge list[3];

	pair_connect();
	fill(&a, 0, 16384);
	split(list, &b, 1500, 4000);
	post_receive_list(&b, list, ARRAY_SIZE(list));
	split(list, &a, 700, 4000);
	set_list(post(&a, IBV_WR_SEND, 0, 1), list, ARRAY_SIZE(list));
	settle();
	assert_int_equal(expect_received(0, IBV_WC_SUCCESS).byte_len, 4000);
	assert_memory_equal(b.memory + 8192, a.memory + 8192, 700);
	assert_memory_equal(b.memory + 8192 + 700, a.memory, 800);
	assert_memory_equal(b.memory, a.memory + 800, 2500);
}

TEST(inline_data_is_sent_and_sent_again)
{
	struct send_wqe *wqe;

	setup.attr.path_mtu = IBV_MTU_256;
	pair_connect();
	fill(&a, 0, INLINE_SIZE);
	wqe = post(&a, IBV_WR_RDMA_WRITE, 0, INLINE_SIZE);
	memcpy(wqe->sges, a.memory, INLINE_SIZE);
	wqe->flags |= IBV_SEND_INLINE;
	wqe->num_sge = 0;
	lose(&a, 1, 1);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_copied(0, INLINE_SIZE);
}

TEST(the_sender_of_an_immediate_sees_it_flagged)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		uint8_t flags;
	} rows[] = { { IBV_WR_SEND, 0 },
		     { IBV_WR_SEND_WITH_IMM, IBV_WC_WITH_IMM },
		     { IBV_WR_RDMA_WRITE, 0 },
		     { IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_WITH_IMM },
		     { IBV_WR_RDMA_READ, 0 } };

	pair_connect();
	for_each_row(row, rows)
	{
		post_receive(&b, 0, 8);
		post(&a, row->opcode, 0, 8);
		settle();
		assert_int_equal(expect_sent(row - rows, IBV_WC_SUCCESS).flags, row->flags);
	}
}

TEST(a_burst_gets_one_ack_and_only_signalled_requests_complete)
{
	pair_connect();
	for (int i = 0; i < 10; i++)
		post(&a, IBV_WR_RDMA_WRITE, 0, 8)->flags = i == 6 ? IBV_SEND_SIGNALED : 0;
	settle();
	assert_int_equal(b.packets_sent, 1);
	expect_answer(0, AETH_ACK_UNLIMITED, 9);
	expect_sent(6, IBV_WC_SUCCESS);
	expect_empty(&a.send_cq);
	expect_idle(&a);
}

TEST(a_fence_waits_for_earlier_reads)
{
	pair_connect();
	post(&a, IBV_WR_RDMA_READ, 0, 8);
	post(&a, IBV_WR_RDMA_WRITE, 8, 8);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8)->flags |= IBV_SEND_FENCE;
	settle();
	assert_int_equal(a.trace[1].time, a.trace[0].time);
	assert_int_equal(a.trace[2].time, a.trace[0].time + 2 * LATENCY);
}

TEST(reads_and_atomics_keep_to_max_rd_atomic)
{
	pair_connect();
	for (int i = 0; i < 10; i++)
		post(&a, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	run_for(0);
	assert_int_equal(a.packets_sent, setup.attr.max_rd_atomic);
	settle();
	assert_int_equal(ring_count(&a.send_cq.ring), 10);
	expect_counters(&b, [COUNTER_RX_ATOMIC_REQUESTS] = 5, [COUNTER_RX_READ_REQUESTS] = 5,
			[COUNTER_TX_READ_RESP] = 5);
}

TEST(an_ack_never_overtakes_a_response)
{
	pair_connect();
	post(&a, IBV_WR_RDMA_READ, 0, 2048);
	post(&a, IBV_WR_RDMA_WRITE, 4096, 8);
	settle();
	expect_answer(2, AETH_ACK_UNLIMITED, 2);
	expect_counters(&a, [COUNTER_TX_READ_REQ] = 1, [COUNTER_RX_READ_RESP] = 1,
			[COUNTER_TX_WRITE_REQ] = 1);
}

TEST(a_cq_armed_for_solicited_events_ignores_the_others)
{
	pair_connect();
	cq_arm(&b.receive_cq, true);
	for (uint32_t i = 0; i < 3; i++) {
		post_receive(&b, 0, 4096);
		post(&a, IBV_WR_SEND, 0, 4096)->flags |= i ? IBV_SEND_SOLICITED : 0;
		settle();
		assert_int_equal(b.notifications, i > 0);
	}
}

TEST(an_srq_reports_its_limit_once)
{
	setup.srq = true;
	pair_connect();
	b.receives.limit = 2;
	for (int i = 0; i < 3; i++)
		post_receive(&b, 0, 8);
	for (uint32_t i = 0; i < 3; i++) {
		post(&a, IBV_WR_SEND, 0, 8);
		settle();
		assert_int_equal(b.event_count, i > 0);
	}
	expect_events(&b, IBV_EVENT_SRQ_LIMIT_REACHED);
}

/* 2^23 packets of the smallest MTU are half of all PSNs. */
TEST(the_largest_message_is_begun)
{
	setup.attr.path_mtu = IBV_MTU_256;
	setup.window = 16 * KIB;
	pair_connect();
	a.region->length = b.region->length = MAX_MESSAGE_SIZE;
	fill(&a, 0, 16 * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, MAX_MESSAGE_SIZE);
	run_for(10 * LATENCY);
	assert_int_equal(a.trace[0].packet.dma_length, MAX_MESSAGE_SIZE);
	expect_copied(0, 16 * KIB);
	expect_empty(&a.send_cq);
	expect_counters(&b, [COUNTER_RX_WRITE_REQUESTS] = 1);
}

RUN_PAIR_TESTS(CASE(a_send_is_cut_at_the_mtu_and_acknowledged_once_across_the_psn_wrap),
	       CASE(a_write_takes_a_receive_only_for_its_immediate),
	       CASE(a_read_takes_a_psn_for_each_response),
	       CASE(a_long_read_on_the_wire_goes_in_parts_and_counts_once),
	       CASE(atomics_return_what_was_there),
	       CASE(an_atomic_write_is_a_write_that_a_program_may_be_watching_for),
	       CASE(empty_messages_need_no_key),
	       CASE(scatter_lists_need_not_match_each_other_or_the_packets),
	       CASE(inline_data_is_sent_and_sent_again),
	       CASE(the_sender_of_an_immediate_sees_it_flagged),
	       CASE(a_burst_gets_one_ack_and_only_signalled_requests_complete),
	       CASE(a_fence_waits_for_earlier_reads), CASE(reads_and_atomics_keep_to_max_rd_atomic),
	       CASE(an_ack_never_overtakes_a_response),
	       CASE(a_cq_armed_for_solicited_events_ignores_the_others),
	       CASE(an_srq_reports_its_limit_once), CASE(the_largest_message_is_begun))
