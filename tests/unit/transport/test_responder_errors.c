/* Requests that an RC responder refuses: the NAK, both ends' statuses, the event and the counts. */
#include "support/expect.h"

static void expect_refusal(uint8_t syndrome, uint32_t n)
{
	settle();
	expect_answer(b.packets_sent - 1, syndrome, n);
	assert_int_equal(b.qp.state, IBV_QPS_ERR);
	assert_int_equal(b.failures, 1);
}

static void expect_requester_failure(enum ibv_wc_status status, enum counter counter)
{
	expect_sent(0, status);
	assert_int_equal(a.qp.state, IBV_QPS_ERR);
	assert_int_equal(a.counters[counter], 1);
	assert_int_equal(a.counters[COUNTER_REQ_CQE_ERROR], 1);
	assert_int_equal(a.counters[COUNTER_RECOVERABLE_ERRORS], 0);
	assert_int_equal(a.event_count, setup.srq); /* its last WQE */
	expect_idle(&a);
}

static void expect_invalid(uint32_t n)
{
	expect_refusal(AETH_NAK_INVALID_REQUEST, n);
	expect_requester_failure(IBV_WC_REM_INV_REQ_ERR, COUNTER_REQ_REMOTE_INVALID_REQUEST);
}

static void expect_access_error(uint32_t n)
{
	expect_refusal(AETH_NAK_REMOTE_ACCESS, n);
	expect_requester_failure(IBV_WC_REM_ACCESS_ERR, COUNTER_REQ_REMOTE_ACCESS_ERRORS);
	expect_events(&b, IBV_EVENT_QP_ACCESS_ERR);
}

static void expect_operation_error(uint32_t n)
{
	expect_refusal(AETH_NAK_REMOTE_OPERATION, n);
	expect_requester_failure(IBV_WC_REM_OP_ERR, COUNTER_REMOTE_OP_ERR);
}

static void spoil(struct key_entry *region, enum key_verdict verdict, uint32_t length)
{
	region->valid = verdict != KEY_UNKNOWN;
	region->pd += verdict == KEY_WRONG_DOMAIN;
	region->access &= verdict == KEY_NO_PERMISSION ? ~REMOTE_RIGHTS : ~0;
	region->length = length - (verdict == KEY_OUT_OF_RANGE);
}

TEST(each_key_check_has_its_counter)
{
	static const struct {
		enum key_verdict verdict;
		enum counter storing, fetching;
		const char *cause;
	} checks[] = {
		{ KEY_UNKNOWN, COUNTER_RES_RX_INVALID_RKEY, COUNTER_RES_TX_INVALID_RKEY,
		  "no region" },
		{ KEY_WRONG_DOMAIN, COUNTER_RES_RX_DOMAIN_ERR, COUNTER_RES_TX_DOMAIN_ERR,
		  "another PD" },
		{ KEY_NO_PERMISSION, COUNTER_RES_RX_NO_PERM, COUNTER_RES_TX_NO_PERM,
		  "lacks IBV_ACCESS_REMOTE" },
		{ KEY_OUT_OF_RANGE, COUNTER_RES_RX_RANGE_ERR, COUNTER_RES_TX_RANGE_ERR,
		  "past the end" },
	};
	static const struct {
		enum ibv_wr_opcode opcode;
		uint32_t length, later_packets;
	} requests[] = { { IBV_WR_RDMA_WRITE, 3 * KIB, 2 },
			 { IBV_WR_RDMA_READ, 3 * KIB, 0 },
			 { IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 0 },
			 { IBV_WR_ATOMIC_WRITE, 8, 0 } };

	for_each_row(check, checks) for_each_row(request, requests)
	{
		uint64_t counts[NAMED_COUNTERS] = { [COUNTER_RESP_REMOTE_ACCESS_ERRORS] = 1,
						    [COUNTER_RX_ROCE_DISCARDS] =
							    request->later_packets };

		counts[request->opcode == IBV_WR_RDMA_READ ? check->fetching : check->storing] = 1;
		start_over();
		pair_connect();
		fill(&a, 0, request->length);
		post(&a, request->opcode, 0, request->length);
		spoil(b.region, check->verdict, request->length);
		expect_access_error(0);
		assert_true(counters_are(&b, counts));
		assert_contains(b.cause, check->cause);
		assert_int_equal(*word_at(&b, 0), 0);
	}
}

TEST(an_operation_that_the_qp_does_not_allow_is_invalid)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_CMP_AND_SWP };

	for_each_row(opcode, opcodes)
	{
		start_over();
		setup.attr.qp_access_flags = 0;
		pair_connect();
		post(&a, *opcode, 0, 8);
		expect_invalid(0);
		expect_events(&b, IBV_EVENT_QP_REQ_ERR);
		expect_counters(&b, [COUNTER_RES_UNSUP_OPCODE] = 1);
	}
}

TEST(a_misaligned_atomic_is_invalid)
{
	for (int by_address = 0; by_address < 2; by_address++) {
		start_over();
		pair_connect();
		post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, by_address ? 4 : 0, 8);
		b.region->address += 4;
		expect_invalid(0);
		expect_counters(&b, [COUNTER_RES_UNALIGNED_ATOMIC] = 1);
	}
}

TEST(reads_beyond_max_dest_rd_atomic_are_invalid)
{
	for (uint8_t depth = 0; depth < 4; depth++) {
		start_over();
		setup.attr.max_dest_rd_atomic = depth;
		pair_connect();
		for (int i = 0; i <= depth; i++)
			post(&a, IBV_WR_RDMA_READ, 0, 8);
		expect_refusal(AETH_NAK_INVALID_REQUEST, depth);
		for (int i = 0; i <= depth; i++)
			expect_sent(i, i < depth ? IBV_WC_SUCCESS : IBV_WC_REM_INV_REQ_ERR);
		expect_counters(&b, [COUNTER_RES_IRRQ_OFLOW] = 1,
				[COUNTER_RX_READ_REQUESTS] = depth, [COUNTER_TX_READ_RESP] = depth);
	}
}

TEST(a_send_too_long_for_its_receive_fails_that_and_flushes_the_rest)
{
	pair_connect();
	fill(&a, 0, 3 * KIB);
	post_receive(&b, 0, 1500);
	post_receive(&b, 0, 8);
	post(&a, IBV_WR_SEND, 0, 3 * KIB);
	expect_invalid(1);
	expect_received(0, IBV_WC_LOC_LEN_ERR);
	expect_received(1, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(b.event_count, 0);
	assert_int_equal(*word_at(&b, 1504), 0);
	expect_counters(&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_RES_EXCEEDS_WQE] = 1,
			[COUNTER_RESP_LOCAL_LENGTH_ERROR] = 1, [COUNTER_RESP_CQE_ERROR] = 2,
			[COUNTER_RESP_CQE_FLUSH_ERROR] = 1, [COUNTER_RX_ROCE_DISCARDS] = 1);
}

static void expect_bad_receive(enum ibv_wc_status status, enum counter counter)
{
	uint64_t counts[NAMED_COUNTERS] = { [COUNTER_RESP_CQE_ERROR] = 1 };

	counts[counter] = 1;
	post(&a, IBV_WR_SEND, 0, 8);
	expect_operation_error(0);
	expect_received(0, status);
	assert_true(counters_are(&b, counts));
}

TEST(a_receive_buffer_needs_local_write)
{
	pair_connect();
	post_receive(&b, 0, 8);
	b.region->access = 0;
	expect_bad_receive(IBV_WC_LOC_PROT_ERR, COUNTER_RES_MEM_ERR);
}

TEST(a_receive_buffer_may_be_gone)
{
	pair_connect();
	post_receive(&b, 0, 8);
	revoke_page(&b, 0);
	expect_bad_receive(IBV_WC_LOC_PROT_ERR, COUNTER_RES_RX_PCI_ERR);
}

TEST(a_receive_may_be_malformed)
{
	pair_connect();
	post_receive_list(&b, (struct ibv_sge[]){ sge_at(&b, 0, 8), sge_at(&b, 0, UINT32_MAX) }, 2);
	expect_bad_receive(IBV_WC_LOC_QP_OP_ERR, COUNTER_RES_WQE_FORMAT_ERR);
}

TEST(registered_memory_may_be_gone)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };

	for_each_row(opcode, opcodes)
	{
		bool reads = *opcode == IBV_WR_RDMA_READ;

		start_over();
		pair_connect();
		revoke_page(&b, 0);
		post(&a, *opcode, 0, 8);
		expect_operation_error(0);
		expect_events(&b, IBV_EVENT_QP_FATAL);
		expect_counters(
			&b, [COUNTER_RES_RX_PCI_ERR] = !reads, [COUNTER_RES_TX_PCI_ERR] = reads,
			[COUNTER_RX_READ_REQUESTS] = reads, [COUNTER_TX_READ_RESP] = reads);
	}
}

TEST(a_write_stops_when_its_region_goes)
{
	setup.window = 2 * KIB;
	pair_connect();
	fill(&a, 0, 8 * KIB);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8 * KIB);
	run_for(LATENCY);
	b.region->valid = false;
	expect_access_error(2);
	assert_int_equal(*word_at(&b, 2 * KIB), 0);
}

TEST(a_repeated_read_checks_its_key_again)
{
	pair_connect();
	lose(&b, 0, 1);
	post(&a, IBV_WR_RDMA_READ, 0, 8);
	run_for(2 * LATENCY);
	b.region->valid = false;
	expect_refusal(AETH_NAK_REMOTE_ACCESS, 0);
	expect_sent(0, IBV_WC_REM_ACCESS_ERR);
	expect_counters(&b, [COUNTER_RX_READ_REQUESTS] = 1, [COUNTER_TX_READ_RESP] = 1,
			[COUNTER_DUPLICATE_REQUEST] = 1, [COUNTER_RES_INVALID_DUP_RKEY] = 1,
			[COUNTER_RESP_REMOTE_ACCESS_ERRORS] = 1);
}

TEST(a_full_receive_cq_fails_itself_and_the_qp)
{
	setup.cq_size = 1;
	pair_connect();
	for (int i = 0; i < 2; i++) {
		post_receive(&b, 0, 3 * KIB);
		post(&a, IBV_WR_SEND, 0, 3 * KIB)->flags = 0;
	}
	expect_refusal(AETH_NAK_REMOTE_OPERATION, 5);
	expect_sent(1, IBV_WC_REM_OP_ERR);
	expect_events(&b, IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL);
	expect_counters(
		&b, [COUNTER_RX_SEND_REQ] = 2, [COUNTER_RDMA_RECVS] = 1, [COUNTER_RES_CMP_ERR] = 1);
}

TEST(a_failed_srq_fails_its_qp_and_keeps_its_requests)
{
	setup.srq = true;
	pair_connect();
	post_receive(&b, 0, 8);
	b.receives.failed = true;
	post(&a, IBV_WR_SEND, 0, 8);
	expect_operation_error(0);
	expect_events(&b, IBV_EVENT_QP_FATAL, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_counters(&b, [COUNTER_RES_SRQ_ERR] = 1);
	assert_int_equal(ring_count(&b.receives.ring), 1);
}

TEST(packets_that_no_sound_peer_sends_are_invalid)
{
	static const struct {
		uint8_t opcode;
		uint32_t length, dma_length;
		enum counter counter;
	} rows[] = {
		{ 0x15, 0, 0, COUNTER_RES_UNSUP_OPCODE },
		{ OP_SEND_MIDDLE, KIB, 0, COUNTER_RES_OPCODE_ERR },
		{ OP_WRITE_LAST, 8, 0, COUNTER_RES_OPCODE_ERR },
		{ OP_SEND_FIRST, KIB - 4, 0, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_SEND_ONLY, KIB + 4, 0, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_WRITE_ONLY, 8, 4, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_WRITE_ONLY, 8, 12, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_WRITE_FIRST, KIB, KIB, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_READ_REQUEST, 4, 4, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_ATOMIC_WRITE, 4, 8, COUNTER_RESP_LOCAL_LENGTH_ERROR },
		{ OP_READ_REQUEST, 0, MAX_MESSAGE_SIZE + 1, COUNTER_RES_EXCEED_MAX },
		{ OP_WRITE_FIRST, KIB, MAX_MESSAGE_SIZE + 1, COUNTER_RES_EXCEED_MAX },
	};

	for_each_row(row, rows)
	{
		uint64_t counts[NAMED_COUNTERS] = { 0 };

		counts[row->counter] = 1;
		start_over();
		pair_connect();
		forge(&b, (struct packet){ .opcode = row->opcode,
					   .psn = psn_at(0),
					   .length = row->length,
					   .dma_length = row->dma_length,
					   .va = address_of(&b, 0),
					   .rkey = b.region->key });
		expect_refusal(AETH_NAK_INVALID_REQUEST, 0);
		expect_events(&b, IBV_EVENT_QP_REQ_ERR);
		assert_true(counters_are(&b, counts));
	}
}

TEST(a_message_cannot_begin_inside_another)
{
	pair_connect();
	post_receive(&b, 0, 4 * KIB);
	forge(&b, (struct packet){ .opcode = OP_SEND_FIRST, .psn = psn_at(0), .length = KIB });
	forge(&b, (struct packet){ .opcode = OP_SEND_ONLY, .psn = psn_at(1) });
	expect_refusal(AETH_NAK_INVALID_REQUEST, 1);
	expect_received(0, IBV_WC_REM_INV_REQ_ERR);
	expect_counters(&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_RES_OPCODE_ERR] = 1,
			[COUNTER_RESP_CQE_ERROR] = 1);
}

TEST(strangers_packets_are_discarded_without_an_answer)
{
	struct packet packet = { .opcode = OP_SEND_ONLY, .psn = psn_at(0), .pkey = 0x8001 };

	pair_connect();
	forge(&b, packet);
	packet.pkey = DEFAULT_PKEY;
	packet.opcode |= SERVICE_UC;
	forge(&b, packet);
	packet.opcode = OP_SEND_ONLY;
	a.qp.path.flow.sgid.raw[15]++;
	forge(&b, packet);
	settle();
	assert_int_equal(b.packets_sent, 0);
	assert_int_equal(b.port.cells[COUNTER_BAD_PKEY], 1);
	expect_counters(&b, [COUNTER_RX_ROCE_DISCARDS] = 3);
}

TEST(a_write_with_immediate_and_a_bad_key_fails_its_receive)
{
	pair_connect();
	post_receive(&b, 0, 0);
	post_receive(&b, 0, 0);
	post(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 0, 8)->remote.rkey++;
	expect_refusal(AETH_NAK_REMOTE_ACCESS, 0);
	expect_requester_failure(IBV_WC_REM_ACCESS_ERR, COUNTER_REQ_REMOTE_ACCESS_ERRORS);
	expect_received(0, IBV_WC_LOC_ACCESS_ERR);
	expect_received(1, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(b.event_count, 0);
}

TEST(with_no_receive_posted_that_write_raises_an_event)
{
	pair_connect();
	post(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 0, 8)->remote.rkey++;
	expect_access_error(0);
}

RUN_PAIR_TESTS(CASE(each_key_check_has_its_counter),
	       CASE(an_operation_that_the_qp_does_not_allow_is_invalid),
	       CASE(a_misaligned_atomic_is_invalid),
	       CASE(reads_beyond_max_dest_rd_atomic_are_invalid),
	       CASE(a_send_too_long_for_its_receive_fails_that_and_flushes_the_rest),
	       CASE(a_receive_buffer_needs_local_write), CASE(a_receive_buffer_may_be_gone),
	       CASE(a_receive_may_be_malformed), CASE(registered_memory_may_be_gone),
	       CASE(a_write_stops_when_its_region_goes), CASE(a_repeated_read_checks_its_key_again),
	       CASE(a_full_receive_cq_fails_itself_and_the_qp),
	       CASE(a_failed_srq_fails_its_qp_and_keeps_its_requests),
	       CASE(packets_that_no_sound_peer_sends_are_invalid),
	       CASE(a_message_cannot_begin_inside_another),
	       CASE(strangers_packets_are_discarded_without_an_answer),
	       CASE(a_write_with_immediate_and_a_bad_key_fails_its_receive),
	       CASE(with_no_receive_posted_that_write_raises_an_event))
