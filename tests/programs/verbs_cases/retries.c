/* RC's patience with a peer that is not ready or does not answer, and its READ depth. */
#include "events.h"
#include "rig.h"

static struct rig rig_with_requester(struct endpoint_options a)
{
	struct endpoint_options b = endpoint_defaults(IBV_QPT_RC);

	/* 10 microseconds, so that many rounds pass in a moment. */
	b.min_rnr_timer = 1;
	return rig_with(a, b);
}

static void check_gives_up(struct rig *rig, enum ibv_wr_opcode opcode, enum ibv_wc_status status)
{
	rig_post(rig, opcode, 1, SMALL);
	rig_post(rig, opcode, 2, SMALL);
	CHECK_EQ(COMPLETION(rig->a->send_cq, status).wr_id, 1);
	CHECK_EQ(COMPLETION(rig->a->send_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
	CHECK_EQ(endpoint_state(rig->a), IBV_QPS_ERR);
}

CASE(rnr_retries_run_out)
{
	struct endpoint_options a = endpoint_defaults(IBV_QPT_RC);

	for (a.rnr_retry = 0; a.rnr_retry < 7; a.rnr_retry += 3) {
		struct rig rig = rig_with_requester(a);

		check_gives_up(&rig, a.rnr_retry ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM,
			       IBV_WC_RNR_RETRY_EXC_ERR);
		CHECK_EQ(endpoint_state(rig.b), IBV_QPS_RTS);
	}
}

CASE(rnr_retry_7_is_endless_and_spends_no_other_retry)
{
	struct endpoint_options a = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;

	a.retry_cnt = 1;
	a.timeout = 18;
	rig = rig_with_requester(a);
	pattern_fill(rig.local->addr, RIG_BYTES, 1);
	rig_post(&rig, IBV_WR_SEND, 1, RIG_BYTES);
	for (int i = 0; i < 5; i++)
		CHECK(cq_stays_empty(rig.a->send_cq));
	rig_receive(&rig, 2, RIG_BYTES);
	rig_receive(&rig, 3, RIG_BYTES);
	SUCCESS(rig.a->send_cq);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 2);
	pattern_check(rig.remote->addr, RIG_BYTES, 1);
	CHECK(cq_stays_empty(rig.b->recv_cq));
}

static struct rig impatient_rig(uint8_t retries)
{
	struct endpoint_options a = endpoint_defaults(IBV_QPT_RC);

	a.timeout = 10;
	a.retry_cnt = retries;
	return rig_with_requester(a);
}

CASE(retries_run_out_on_a_destroyed_peer)
{
	struct rig rig = impatient_rig(2);

	endpoint_destroy(rig.b);
	check_gives_up(&rig, IBV_WR_RDMA_READ, IBV_WC_RETRY_EXC_ERR);
}

CASE(retry_count_7_is_finite)
{
	struct rig rig = impatient_rig(7);

	endpoint_move(rig.b, IBV_QPS_ERR);
	check_gives_up(&rig, IBV_WR_RDMA_WRITE, IBV_WC_RETRY_EXC_ERR);
}

CASE(retries_run_out_when_the_psns_disagree)
{
	struct rig rig = impatient_rig(2);
	struct endpoint_address behind = endpoint_address(rig.a);

	behind.psn -= 1000;
	endpoint_move(rig.b, IBV_QPS_RESET);
	endpoint_connect(rig.b, behind);
	memset(rig.local->addr, 0xee, SMALL);
	check_gives_up(&rig, IBV_WR_RDMA_WRITE, IBV_WC_RETRY_EXC_ERR);
	filler_check(rig.remote->addr, SMALL, 0);
}

CASE(timeout_0_waits_for_ever)
{
	struct endpoint_options a = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;

	a.timeout = a.retry_cnt = 0;
	rig = rig_with_requester(a);
	endpoint_move(rig.b, IBV_QPS_ERR);
	rig_post(&rig, IBV_WR_RDMA_WRITE, 1, SMALL);
	for (int i = 0; i < 5; i++)
		CHECK(cq_stays_empty(rig.a->send_cq));
	CHECK_EQ(endpoint_state(rig.a), IBV_QPS_RTS);
}

static struct rig rig_of_depths(uint8_t requester, uint8_t responder)
{
	struct endpoint_options a = endpoint_defaults(IBV_QPT_RC), b = a;

	a.max_rd_atomic = requester;
	b.max_dest_rd_atomic = responder;
	return rig_with(a, b);
}

CASE(reads_beyond_the_depth_wait_their_turn)
{
	struct rig rig = rig_of_depths(1, 1);

	pattern_fill(rig.remote->addr, RIG_BYTES, 1);
	for (size_t offset = 0; offset < RIG_BYTES; offset += 2 * PAGE)
		rig_post_at(&rig, IBV_WR_RDMA_READ, region_sge(rig.local, offset, 2 * PAGE),
			    address_of(rig.remote) + offset, rig.remote->rkey);
	for (size_t offset = 0; offset < RIG_BYTES; offset += 2 * PAGE)
		SUCCESS(rig.a->send_cq);
	pattern_check(rig.local->addr, RIG_BYTES, 1);
}

CASE(read_needs_a_requester_depth)
{
	struct rig rig = rig_of_depths(0, 1);

	rig_exchange(&rig);
	check_gives_up(&rig, IBV_WR_RDMA_READ, IBV_WC_LOC_QP_OP_ERR);
}

CASE(read_beyond_the_responders_depth_is_invalid)
{
	struct rig rig = rig_of_depths(1, 0);

	rig_exchange(&rig);
	check_gives_up(&rig, IBV_WR_RDMA_READ, IBV_WC_REM_INV_REQ_ERR);
	expect_event(IBV_EVENT_QP_REQ_ERR, rig.b->qp);
}
