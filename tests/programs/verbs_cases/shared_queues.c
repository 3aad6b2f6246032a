/* Shared receive queues. */
#include "events.h"
#include "rig.h"

static struct rig rig_sharing(struct ibv_srq *srq)
{
	struct endpoint_options b = endpoint_defaults(IBV_QPT_RC);

	b.srq = srq;
	return rig_with(endpoint_defaults(IBV_QPT_RC), b);
}

static void offer_range(struct rig *rig, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		rig_receive(rig, id, SMALL);
}

static void consume(struct rig *rig, uint64_t id)
{
	struct ibv_wc wc;

	rig_post(rig, IBV_WR_SEND, id, SMALL);
	SUCCESS(rig->a->send_cq);
	wc = SUCCESS(rig->b->recv_cq);
	CHECK_EQ(wc.wr_id, id);
	CHECK_EQ(wc.qp_num, rig->b->qp->qp_num);
}

static struct ibv_srq_attr query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	CHECK_OK(ibv_query_srq(srq, &attr));
	return attr;
}

static int modify(struct ibv_srq *srq, int which, uint32_t value)
{
	struct ibv_srq_attr attr = { .max_wr = value, .srq_limit = value };

	return ibv_modify_srq(srq, &attr, which);
}

CASE(srq_serves_its_qps_in_order)
{
	struct ibv_srq *srq = plain_srq(8);
	struct rig rigs[] = { rig_sharing(srq), rig_sharing(srq) };

	offer_range(&rigs[0], 0, 8);
	for (int id = 0; id < 8; id++)
		consume(&rigs[id % 2], id);
}

CASE(srq_limit_fires_once_below_the_limit)
{
	struct ibv_srq *srq = plain_srq(8);
	struct rig rig = rig_sharing(srq);

	offer_range(&rig, 0, 4);
	CHECK_OK(modify(srq, IBV_SRQ_LIMIT, 3));
	consume(&rig, 0);
	CHECK(stays_quiet(the_context()->async_fd));
	CHECK_EQ(query(srq).srq_limit, 3);
	consume(&rig, 1);
	expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	CHECK_EQ(query(srq).srq_limit, 0);
	consume(&rig, 2);
	CHECK(stays_quiet(the_context()->async_fd));
}

CASE(srq_resize_keeps_its_requests)
{
	struct ibv_srq *srq = plain_srq(4);
	struct rig rig = rig_sharing(srq);
	uint32_t size = query(srq).max_wr;

	offer_range(&rig, 0, size);
	CHECK_EQ(work_receive(rig.b, size, NULL, 0), ENOMEM);
	CHECK_OK(modify(srq, IBV_SRQ_MAX_WR, 100));
	CHECK(query(srq).max_wr >= 100);
	offer_range(&rig, size, 100);
	for (int id = 0; id < 100; id++)
		consume(&rig, id);
}

CASE(bad_srq_attributes_are_refused)
{
	struct ibv_device_attr limits = the_limits();
	struct ibv_srq_init_attr deep = { .attr = { limits.max_srq_wr + 1, 1, 0 } };
	struct ibv_srq_init_attr wide = { .attr = { 4, limits.max_srq_sge + 1, 0 } };
	struct ibv_srq *srq = plain_srq(4);

	CHECK_REFUSED(ibv_create_srq(the_pd(), &deep), EINVAL);
	CHECK_REFUSED(ibv_create_srq(the_pd(), &wide), EINVAL);
	CHECK_EQ(modify(srq, IBV_SRQ_LIMIT, query(srq).max_wr + 1), EINVAL);
	CHECK_EQ(modify(srq, IBV_SRQ_MAX_WR, limits.max_srq_wr + 1), EINVAL);
}

CASE(failed_qp_leaves_the_srq_to_the_others)
{
	struct ibv_srq *srq = plain_srq(8);
	struct rig failed = rig_sharing(srq), other = rig_sharing(srq);

	offer_range(&failed, 0, 2);
	endpoint_move(failed.b, IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, failed.b->qp);
	CHECK(cq_stays_empty(failed.b->recv_cq));
	consume(&other, 0);
	consume(&other, 1);
}

CASE(srq_takes_receives_before_any_cq_exists)
{
	struct ibv_srq *srq = plain_srq(8);
	struct ibv_mr *mr = region_create(the_pd(), PAGE, ACCESS_ALL);
	struct ibv_sge sge = region_sge(mr, 0, PAGE);
	struct ibv_recv_wr wr = { .wr_id = 5, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct rig rig;

	CHECK_OK(ibv_post_srq_recv(srq, &wr, &bad));
	rig = rig_sharing(srq);
	pattern_fill(rig.local->addr, SMALL, 1);
	consume(&rig, 5);
	pattern_check(mr->addr, SMALL, 1);
}
