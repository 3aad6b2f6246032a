/* The QP state machine. */
#include "support/expect.h"
#include "transport/receives.h"
#include "transport/requester.h"

TEST(states_cannot_be_skipped)
{
	pair_create();
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, 0), -EINVAL);
	assert_int_equal(try_modify(&a, IBV_QPS_ERR, 0), -EINVAL);
	assert_int_equal(try_modify(&a, 99, 0), -EINVAL);
	bring_to(&a, IBV_QPS_INIT);
	assert_int_equal(try_modify(&a, IBV_QPS_ERR, 0), 0);
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, 0), -EINVAL);
	assert_int_equal(try_modify(&a, IBV_QPS_RESET, 0), 0);
}

TEST(each_step_takes_its_own_attributes)
{
	pair_create();
	assert_int_equal(try_advance(&a, IBV_QP_PORT), -EINVAL);
	assert_int_equal(try_advance(&a, IBV_QP_QKEY), -EINVAL);
	bring_to(&a, IBV_QPS_INIT);
	assert_int_equal(try_advance(&a, IBV_QP_MIN_RNR_TIMER), -EINVAL);
	assert_int_equal(try_advance(&a, IBV_QP_ALT_PATH), -EOPNOTSUPP);
	bring_to(&a, IBV_QPS_RTR);
	assert_int_equal(try_advance(&a, IBV_QP_TIMEOUT), -EINVAL);
	assert_int_equal(try_advance(&a, IBV_QP_CUR_STATE), -EINVAL);
	assert_int_equal(a.qp.state, IBV_QPS_RTR);
}

#define expect_refused(field, value)                           \
	do {                                                   \
		struct ibv_qp_attr sound = setup.attr;         \
		setup.attr.field = value;                      \
		assert_int_equal(try_advance(&a, 0), -EINVAL); \
		setup.attr = sound;                            \
	} while (0)

TEST(attributes_have_ranges)
{
	pair_create();
	expect_refused(port_num, 2);
	expect_refused(pkey_index, 1);
	bring_to(&a, IBV_QPS_INIT);
	expect_refused(path_mtu, 0);
	expect_refused(path_mtu, IBV_MTU_4096 + 1);
	expect_refused(max_dest_rd_atomic, MAX_RD_ATOMIC + 1);
	expect_refused(min_rnr_timer, 32);
	bring_to(&a, IBV_QPS_RTR);
	expect_refused(timeout, 32);
}

TEST(unwise_attributes_are_accepted)
{
	struct ibv_qp_attr attr;

	setup.attr.path_mtu = IBV_MTU_4096; /* more than the port's */
	setup.attr.retry_cnt = 8;
	setup.attr.rnr_retry = 255;
	pair_connect();
	qp_query(&a.qp, &attr);
	assert_int_equal(attr.path_mtu, IBV_MTU_4096);
	assert_int_equal(attr.retry_cnt, 7);
	assert_int_equal(attr.rnr_retry, 7);
}

TEST(a_qp_receives_from_rtr_on_and_says_so_once)
{
	pair_create();
	bring_to(&a, IBV_QPS_RTS);
	bring_to(&b, IBV_QPS_INIT);
	post(&a, IBV_WR_RDMA_WRITE, 0, 2 * KIB);
	run_for(2 * LATENCY);
	expect_counters(&b, [COUNTER_RX_ROCE_DISCARDS] = 2);
	bring_to(&b, IBV_QPS_RTR);
	settle();
	expect_sent(0, IBV_WC_SUCCESS);
	expect_events(&b, IBV_EVENT_COMM_EST);
}

TEST(sends_posted_before_rts_are_dropped)
{
	pair_create();
	bring_to(&a, IBV_QPS_RTR);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_int_equal(requester_doorbell(&a.qp), -EINVAL);
	bring_to(&a, IBV_QPS_RTS);
	settle();
	assert_int_equal(a.packets_sent, 0);
	expect_idle(&a);
}

static void leave_work_in_flight(void)
{
	setup.window = 4 * KIB;
	pair_connect();
	weather.lost = 1000;
	post_receive(&a, 0, 8);
	for (int i = 0; i < 3; i++)
		post(&a, IBV_WR_RDMA_WRITE, 0, 3 * KIB);
	run_for(LATENCY);
	weather.lost = 0;
}

TEST(the_error_state_flushes_old_work_and_new)
{
	leave_work_in_flight();
	assert_int_equal(try_modify(&a, IBV_QPS_ERR, 0), 0);
	post(&a, IBV_WR_RDMA_WRITE, 0, 8);
	post_receive(&a, 0, 8);
	receives_flush(&a.qp);
	for (uint64_t id = 0; id < 4; id++)
		expect_sent(id, IBV_WC_WR_FLUSH_ERR);
	expect_counters(&a, [COUNTER_TX_WRITE_REQ] = 2, [COUNTER_REQ_CQE_ERROR] = 4,
			[COUNTER_REQ_CQE_FLUSH_ERROR] = 4, [COUNTER_RESP_CQE_ERROR] = 2,
			[COUNTER_RESP_CQE_FLUSH_ERROR] = 2);
	assert_int_equal(a.failures + a.event_count, 0);
	expect_idle(&a);
}

TEST(a_reset_drops_work_silently_and_the_qp_works_again)
{
	leave_work_in_flight();
	assert_int_equal(try_modify(&a, IBV_QPS_RESET, 0), 0);
	expect_idle(&a);
	expect_empty(&a.receives);
	bring_to(&a, IBV_QPS_RTS);
	post(&a, IBV_WR_RDMA_READ, 0, 8);
	settle();
	expect_sent(3, IBV_WC_SUCCESS);
	expect_empty(&a.receive_cq);
	expect_idle(&a);
}

TEST(draining_finishes_what_has_begun_and_holds_the_rest)
{
	struct ibv_qp_attr attr;

	setup.attr.en_sqd_async_notify = 1;
	leave_work_in_flight();
	assert_int_equal(try_modify(&a, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	qp_query(&a.qp, &attr);
	assert_true(attr.sq_draining);
	assert_int_equal(try_modify(&a, IBV_QPS_SQD, IBV_QP_TIMEOUT), -EINVAL);
	settle();
	expect_events(&a, IBV_EVENT_SQ_DRAINED);
	assert_int_equal(ring_count(&a.send_cq.ring), 2);
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, 0), 0);
	settle();
	assert_int_equal(ring_count(&a.send_cq.ring), 3);
	/* The event must be asked for each time. */
	assert_int_equal(try_modify(&a, IBV_QPS_SQD, 0), 0);
	assert_int_equal(a.event_count, 1);
}

TEST(a_drained_qp_that_moves_to_the_wire_reads_in_parts)
{
	pair_connect();
	a.transport.budget.limit = 64 * KIB;
	a.qp.path.owner = -1;
	assert_int_equal(try_modify(&a, IBV_QPS_SQD, 0), 0);
	assert_int_equal(try_modify(&a, IBV_QPS_SQD, IBV_QP_AV), 0);
	assert_int_equal(try_modify(&a, IBV_QPS_RTS, 0), 0);
	post(&a, IBV_WR_RDMA_READ, 0, 128 * KIB);
	settle();
	assert_int_equal(a.trace[0].packet.dma_length, 32 * KIB);
	expect_idle(&a);
}

TEST(a_query_shows_the_psns_as_they_move)
{
	struct ibv_qp_attr attr;

	pair_connect();
	post(&a, IBV_WR_RDMA_READ, 0, 5 * KIB);
	settle();
	qp_query(&a.qp, &attr);
	assert_int_equal(attr.sq_psn, psn_at(5));
	qp_query(&b.qp, &attr);
	assert_int_equal(attr.rq_psn, psn_at(5));
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
}

RUN_PAIR_TESTS(CASE(states_cannot_be_skipped), CASE(each_step_takes_its_own_attributes),
	       CASE(attributes_have_ranges), CASE(unwise_attributes_are_accepted),
	       CASE(a_qp_receives_from_rtr_on_and_says_so_once),
	       CASE(sends_posted_before_rts_are_dropped),
	       CASE(the_error_state_flushes_old_work_and_new),
	       CASE(a_reset_drops_work_silently_and_the_qp_works_again),
	       CASE(draining_finishes_what_has_begun_and_holds_the_rest),
	       CASE(a_drained_qp_that_moves_to_the_wire_reads_in_parts),
	       CASE(a_query_shows_the_psns_as_they_move))
