#include "common/xrc.h"

#include "two_ends.h"

#define SRQS 2

/* Each SRQ has its own PD, region and CQ, and one target serves them all. */
static void serve(struct side *side)
{
	struct ibv_context *context = side->adapter->context;
	struct ibv_xrcd *xrcd = xrcd_private(context);
	struct endpoint *target = side_connect(side, xrc_target_create(side->adapter, xrcd));

	for (int i = 0; i < SRQS; i++) {
		struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(context));
		struct ibv_cq *cq = NOT_NULL(ibv_create_cq(context, 4, NULL, NULL, 0));
		struct ibv_srq *srq = xrc_srq_create(pd, xrcd, cq);
		struct ibv_mr *mr = region_create(pd, 2 * LENGTH + 8, ACCESS_ALL);
		struct ibv_wc wc;

		xrc_receive(srq, i, region_sge(mr, LENGTH, LENGTH));
		side_share(side,
			   (struct remote){ (uintptr_t)mr->addr, mr->rkey, xrc_srq_number(srq) });
		wc = SUCCESS(cq);
		CHECK_EQ(wc.wr_id, i);
		CHECK_EQ(wc.byte_len, LENGTH);
		CHECK_EQ(wc.qp_num, target->qp->qp_num);
		pattern_check(mr->addr, LENGTH, i);
		pattern_check(region_at(mr, LENGTH), LENGTH, i);
		CHECK_EQ(*(uint64_t *)region_at(mr, 2 * LENGTH), 2);
	}
}

static void send_to_each(struct side *side)
{
	struct endpoint *initiator = side_connect(side, xrc_initiator_create(side->adapter, true));
	struct ibv_mr *mr = region_create(side->adapter->pd, 2 * LENGTH, ACCESS_ALL);
	struct ibv_sge out = region_sge(mr, 0, LENGTH), in = region_sge(mr, LENGTH, LENGTH);

	for (int i = 0; i < SRQS; i++) {
		struct remote remote = side_share(side, (struct remote){ 0 }), counter = remote;

		pattern_fill(mr->addr, LENGTH, i);
		request(initiator, IBV_WR_RDMA_WRITE, out, remote, IBV_WC_SUCCESS);
		counter.address += 2 * LENGTH;
		for (uint64_t expected = 0; expected < 2; expected++) {
			request(initiator, IBV_WR_ATOMIC_FETCH_AND_ADD, region_sge(mr, LENGTH, 8),
				counter, IBV_WC_SUCCESS);
			CHECK_EQ(*(uint64_t *)region_at(mr, LENGTH), expected);
		}
		request(initiator, IBV_WR_RDMA_READ, in, remote, IBV_WC_SUCCESS);
		request(initiator, IBV_WR_SEND, in, remote, IBV_WC_SUCCESS);
	}
}

void case_xrc(struct side *side)
{
	(side->serves ? serve : send_to_each)(side);
}
