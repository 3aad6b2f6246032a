/* What a QP does with its work in each state. */
#include "events.h"
#include "rig.h"

static void check_flushed(struct endpoint *endpoint, struct ibv_cq *cq, uint64_t count)
{
	for (uint64_t id = 0; id < count; id++) {
		struct ibv_wc wc = COMPLETION(cq, IBV_WC_WR_FLUSH_ERR);

		CHECK_EQ(wc.wr_id, id);
		CHECK_EQ(wc.qp_num, endpoint->qp->qp_num);
	}
	CHECK(cq_stays_empty(cq));
}

static void move_alone(struct endpoint *endpoint, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	CHECK_OK(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE));
}

static void rewind_responder(struct rig *rig)
{
	endpoint_move(rig->b, IBV_QPS_RESET);
	endpoint_move(rig->b, IBV_QPS_INIT);
}

CASE(error_state_flushes_sends_in_order)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, NULL);

	/* No receive awaits these. A flush reports even the unsignalled ones. */
	for (wr.wr_id = 0; wr.wr_id < 6; wr.wr_id++) {
		wr.send_flags = wr.wr_id % 2 ? IBV_SEND_SIGNALED : 0;
		CHECK_OK(work_post(rig.a, &wr));
	}
	endpoint_move(rig.a, IBV_QPS_ERR);
	check_flushed(rig.a, rig.a->send_cq, 6);
	CHECK(stays_quiet(the_context()->async_fd));
}

CASE(error_state_flushes_receives_in_order)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct rig rig = rig_of(type);

		for (int id = 0; id < 6; id++)
			rig_receive(&rig, id, SMALL);
		endpoint_move(rig.b, IBV_QPS_ERR);
		check_flushed(rig.b, rig.b->recv_cq, 6);
	}
}

CASE(send_posted_in_error_state_is_flushed)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	endpoint_move(rig.a, IBV_QPS_ERR);
	rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	check_flushed(rig.a, rig.a->send_cq, 1);
}

CASE(receive_posted_in_error_state_is_flushed)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	endpoint_move(rig.b, IBV_QPS_ERR);
	CHECK(cq_stays_empty(cq));
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_receive(&rig, 0, SMALL);
	expect_cq_event(cq);
	check_flushed(rig.b, cq, 1);
}

CASE(reset_discards_work_and_allows_a_new_connection)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_exchange(&rig);
	rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	endpoint_move(rig.a, IBV_QPS_RESET);
	endpoint_move(rig.b, IBV_QPS_RESET);
	endpoint_move(rig.b, IBV_QPS_INIT);
	rig_receive(&rig, 0, SMALL);
	endpoint_move(rig.b, IBV_QPS_RESET);
	CHECK(cq_stays_empty(rig.a->send_cq) && cq_stays_empty(rig.b->recv_cq));
	rig.a->options.psn = rig.b->options.psn = 99;
	rig_connect(&rig);
	rig_exchange(&rig);
}

static void flush_two_receives_and_reset(struct rig *rig)
{
	rig_receive(rig, 1, SMALL);
	rig_receive(rig, 2, SMALL);
	endpoint_move(rig->b, IBV_QPS_ERR);
	endpoint_move(rig->b, IBV_QPS_RESET);
}

CASE(flushed_work_stays_when_the_qp_is_connected_again)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	CHECK_OK(ibv_query_ece(rig.b->qp, &(struct ibv_ece){ 0 })); /* as librdmacm does */
	flush_two_receives_and_reset(&rig);
	endpoint_connect(rig.b, rig.b->peer);
	CHECK_EQ(COMPLETION(rig.b->recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 1);
	CHECK_EQ(COMPLETION(rig.b->recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
}

CASE(flushed_work_goes_in_a_program_that_is_beyond_rxe)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	CHECK_OK(ibv_dereg_mr(NOT_NULL(ibv_alloc_null_mr(rig.local->pd))));
	flush_two_receives_and_reset(&rig);
	endpoint_move(rig.b, IBV_QPS_INIT);
	COMPLETION(rig.b->recv_cq, IBV_WC_WR_FLUSH_ERR);
	endpoint_move(rig.b, IBV_QPS_RTR);
	CHECK(cq_stays_empty(rig.b->recv_cq));
}

CASE(receive_posted_in_init_waits_for_rtr)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rewind_responder(&rig);
	rig_receive(&rig, 1, SMALL);
	rig_post(&rig, IBV_WR_SEND, 2, SMALL);
	CHECK(cq_stays_empty(rig.b->recv_cq));
	endpoint_move(rig.b, IBV_QPS_RTR);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 1);
	SUCCESS(rig.a->send_cq);
}

CASE(first_packet_in_rtr_establishes_communication)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rewind_responder(&rig);
	endpoint_move(rig.b, IBV_QPS_RTR);
	rig_exchange(&rig);
	expect_event(IBV_EVENT_COMM_EST, rig.b->qp);
	rig_exchange(&rig);
	CHECK(stays_quiet(the_context()->async_fd));
}

static void start_draining(struct endpoint *endpoint)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	CHECK_OK(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

CASE(sqd_holds_new_sends_until_rts)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	start_draining(rig.a);
	expect_event(IBV_EVENT_SQ_DRAINED, rig.a->qp);
	CHECK_EQ(endpoint_state(rig.a), IBV_QPS_SQD);
	rig_post(&rig, IBV_WR_RDMA_WRITE, 1, SMALL);
	CHECK(cq_stays_empty(rig.a->send_cq));
	move_alone(rig.a, IBV_QPS_RTS);
	CHECK_EQ(SUCCESS(rig.a->send_cq).wr_id, 1);
}

CASE(sqd_finishes_what_has_begun)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_post(&rig, IBV_WR_SEND, 1, SMALL);
	CHECK(cq_stays_empty(rig.a->send_cq));
	start_draining(rig.a);
	CHECK(stays_quiet(the_context()->async_fd));
	rig_receive(&rig, 2, SMALL);
	SUCCESS(rig.a->send_cq);
	expect_event(IBV_EVENT_SQ_DRAINED, rig.a->qp);
}

CASE(sqd_still_receives)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	move_alone(rig.b, IBV_QPS_SQD);
	rig_exchange(&rig);
}

CASE(send_error_on_uc_and_ud_stops_only_the_send_queue)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		struct rig rig = rig_of(type), back = { rig.b, rig.a, rig.remote, rig.local };

		rig_post_at(&rig, IBV_WR_SEND, region_sge(rig.local, RIG_BYTES, SMALL), 0, 0);
		COMPLETION(rig.a->send_cq, IBV_WC_LOC_PROT_ERR);
		CHECK_EQ(endpoint_state(rig.a), IBV_QPS_SQE);
		rig_post(&rig, IBV_WR_SEND, 0, SMALL);
		check_flushed(rig.a, rig.a->send_cq, 1);
		rig_exchange(&back);
		move_alone(rig.a, IBV_QPS_RTS);
		rig_exchange(&rig);
	}
}
