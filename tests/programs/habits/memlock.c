/* Needs --limit memlock=1M. */
#include "habits.h"

#define LIMIT (1 << 20)

static void regions_lock_their_pages(struct ibv_pd *pd, uint8_t *memory)
{
	struct ibv_mr *first = NOT_NULL(ibv_reg_mr(pd, memory, LIMIT / 2, 0));
	struct ibv_mr *again = NOT_NULL(ibv_reg_mr(pd, memory, LIMIT / 2, 0));

	CHECK_REFUSED(ibv_reg_mr(pd, memory, 1, 0), ENOMEM);
	CHECK_OK(ibv_dereg_mr(NOT_NULL(ibv_reg_mr(pd, memory, LIMIT, IBV_ACCESS_ON_DEMAND))));
	CHECK_OK(ibv_dereg_mr(again));
	CHECK_REFUSED(ibv_reg_mr(pd, memory + 1, LIMIT / 2, 0), ENOMEM);
	CHECK_OK(ibv_dereg_mr(first));
}

static void queues_lock_theirs(struct ibv_pd *pd, uint8_t *memory)
{
	struct ibv_cq *cq = NOT_NULL(ibv_create_cq(pd->context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 16384, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_srq_init_attr shared = { .attr = { 16384, 8, 0 } };
	struct ibv_qp *qp;

	CHECK_REFUSED(ibv_reg_mr(pd, memory, LIMIT, 0), ENOMEM);
	CHECK_REFUSED(ibv_create_cq(pd->context, 16384, NULL, NULL, 0), ENOMEM);
	CHECK_EQ(ibv_resize_cq(cq, 16384), ENOMEM);
	CHECK_REFUSED(ibv_create_srq(pd, &shared), ENOMEM);
	CHECK_REFUSED(ibv_create_qp(pd, &attr), ENOMEM);
	attr.cap.max_send_wr = 4096;
	qp = NOT_NULL(ibv_create_qp(pd, &attr));
	CHECK_REFUSED(ibv_reg_mr(pd, memory, LIMIT / 2, 0), ENOMEM);
	CHECK_OK(ibv_destroy_qp(qp));
	CHECK_OK(ibv_resize_cq(cq, 8191));
	CHECK_REFUSED(ibv_reg_mr(pd, memory, LIMIT / 2 + 1, 0), ENOMEM);
	CHECK_OK(ibv_destroy_cq(cq));
}

void fill_memlock(void)
{
	struct ibv_pd *pd = adapter_open(NULL, 0)->pd;
	uint8_t *memory = pages_map(LIMIT);

	regions_lock_their_pages(pd, memory);
	queues_lock_theirs(pd, memory);
	NOT_NULL(ibv_reg_mr(pd, memory, LIMIT, 0));
}
