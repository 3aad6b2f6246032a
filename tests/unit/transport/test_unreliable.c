/* UC and UD. */
#include "support/expect.h"

static void connect_as(enum ibv_qp_type type)
{
	setup.type = type;
	pair_connect();
	fill(&a, 0, 16 * KIB);
}

TEST(uc_completes_without_an_ack)
{
	connect_as(IBV_QPT_UC);
	post(&a, IBV_WR_RDMA_WRITE, 0, 3 * KIB);
	run_for(0);
	expect_sent(0, IBV_WC_SUCCESS);
	settle();
	expect_packet(&a, 2, SERVICE_UC | OP_WRITE_LAST, 2);
	expect_copied(0, 3 * KIB);
	assert_int_equal(b.packets_sent, 0);
	expect_idle(&a);
}

TEST(uc_drops_a_message_with_a_gap_and_uses_its_receive_for_the_next)
{
	for (uint32_t lost = 0; lost < 3; lost++) {
		start_over();
		connect_as(IBV_QPT_UC);
		post_receive(&b, 0, 4 * KIB);
		lose(&a, lost, 1);
		post(&a, IBV_WR_SEND, 4 * KIB, 3 * KIB);
		post(&a, IBV_WR_SEND, 0, 2 * KIB);
		settle();
		assert_int_equal(expect_received(0, IBV_WC_SUCCESS).byte_len, 2 * KIB);
		expect_copied(0, 2 * KIB);
		expect_counters(
			&b, [COUNTER_RX_SEND_REQ] = 1 + !!lost, [COUNTER_RDMA_RECVS] = 1,
			[COUNTER_OUT_OF_SEQUENCE] = lost ? 1 : 2, [COUNTER_OUT_OF_SEQ_REQUEST] = 1);
	}
}

TEST(uc_takes_a_late_packet_for_no_fault_of_the_peer)
{
	connect_as(IBV_QPT_UC);
	post_receive(&b, 0, 4 * KIB);
	lose(&a, 1, 1);
	post(&a, IBV_WR_SEND, 0, 3 * KIB);
	settle();
	forge(&b, a.trace[1].packet);
	expect_empty(&b.receive_cq);
	assert_int_equal(b.failures, 0);
	expect_counters(&b, [COUNTER_RX_SEND_REQ] = 1, [COUNTER_OUT_OF_SEQUENCE] = 2,
			[COUNTER_OUT_OF_SEQ_REQUEST] = 1);
}

TEST(uc_drops_what_it_cannot_take_and_goes_on)
{
	connect_as(IBV_QPT_UC);
	post(&a, IBV_WR_SEND, 0, 8);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8)->remote.rkey++;
	post(&a, IBV_WR_RDMA_WRITE, 8, 8);
	settle();
	expect_copied(8, 8);
	assert_int_equal(b.qp.state, IBV_QPS_RTS);
	expect_counters(&b, [COUNTER_OUT_OF_BUFFER] = 1, [COUNTER_RES_RX_INVALID_RKEY] = 1,
			[COUNTER_RESP_REMOTE_ACCESS_ERRORS] = 1, [COUNTER_RX_WRITE_REQUESTS] = 1);
}

TEST(a_send_error_stops_only_the_send_queue_until_rts)
{
	connect_as(IBV_QPT_UC);
	post_receive(&a, 0, 8);
	post(&a, IBV_WR_RDMA_READ, 0, 8);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	post(&b, IBV_WR_SEND, 0, 8);
	settle();
	expect_sent(0, IBV_WC_LOC_QP_OP_ERR);
	expect_sent(1, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(a.qp.state, IBV_QPS_SQE);
	expect_completion(&a.receive_cq, 0, IBV_WC_SUCCESS);
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, 0), 0);
	post(&a, IBV_WR_RDMA_WRITE, 8, 2 * KIB);
	settle();
	expect_sent(2, IBV_WC_SUCCESS);
	expect_copied(8, 2 * KIB);
	expect_idle(&a);
}

TEST(a_datagram_follows_its_ip_header)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct completion completion;

		start_over();
		setup.ipv6 = ipv6;
		connect_as(IBV_QPT_UD);
		post_receive(&b, 0, GRH_SIZE + KIB);
		post(&a, IBV_WR_SEND_WITH_IMM, GRH_SIZE, KIB);
		settle();
		completion = expect_received(0, IBV_WC_SUCCESS);
		assert_int_equal(completion.byte_len, GRH_SIZE + KIB);
		assert_int_equal(completion.flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
		assert_int_equal(completion.src_qpn, a.qp.qpn);
		assert_int_equal(completion.service_level, ipv6 ? 1 : 2);
		assert_int_equal(b.memory[ipv6 ? 0 : 20] >> 4, ipv6 ? 6 : 4);
		expect_copied(GRH_SIZE, KIB);
	}
}

TEST(a_datagram_needs_the_qkey_and_a_receive)
{
	connect_as(IBV_QPT_UD);
	post_receive(&b, 0, 64);
	post(&a, IBV_WR_SEND, 0, 8)->datagram.qkey = QKEY + 1;
	post(&a, IBV_WR_SEND, 0, 8)->datagram.qkey = 0x80000000; /* the QP's own */
	post(&a, IBV_WR_SEND, 0, 8);
	settle();
	assert_int_equal(b.port.cells[COUNTER_BAD_QKEY], 1);
	expect_counters(&b, [COUNTER_RX_ROCE_DISCARDS] = 1, [COUNTER_RX_SEND_REQ] = 1,
			[COUNTER_RDMA_RECVS] = 1, [COUNTER_OUT_OF_BUFFER] = 1);
}

TEST(a_long_datagram_costs_only_its_receive)
{
	connect_as(IBV_QPT_UD);
	for (uint32_t i = 0; i < 2; i++) {
		post_receive(&b, 0, GRH_SIZE + 8);
		post(&a, IBV_WR_SEND, 0, 9 - i);
	}
	settle();
	expect_received(0, IBV_WC_LOC_LEN_ERR);
	expect_received(1, IBV_WC_SUCCESS);
}

TEST(a_datagram_needs_to_fit_the_mtu)
{
	connect_as(IBV_QPT_UD);
	post(&a, IBV_WR_SEND, 0, KIB + 1);
	settle();
	expect_sent(0, IBV_WC_LOC_LEN_ERR);
	assert_int_equal(a.qp.state, IBV_QPS_SQE);
}

TEST(a_datagram_needs_an_address_handle)
{
	connect_as(IBV_QPT_UD);
	post(&a, IBV_WR_SEND, 0, 8)->datagram.address_handle++;
	settle();
	expect_sent(0, IBV_WC_LOC_QP_OP_ERR);
	expect_idle(&a);
}

RUN_PAIR_TESTS(CASE(uc_completes_without_an_ack),
	       CASE(uc_drops_a_message_with_a_gap_and_uses_its_receive_for_the_next),
	       CASE(uc_takes_a_late_packet_for_no_fault_of_the_peer),
	       CASE(uc_drops_what_it_cannot_take_and_goes_on),
	       CASE(a_send_error_stops_only_the_send_queue_until_rts),
	       CASE(a_datagram_follows_its_ip_header),
	       CASE(a_datagram_needs_the_qkey_and_a_receive),
	       CASE(a_long_datagram_costs_only_its_receive), CASE(a_datagram_needs_to_fit_the_mtu),
	       CASE(a_datagram_needs_an_address_handle))
