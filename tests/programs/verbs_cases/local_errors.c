/* Requests that fail at the requester. */
#include <sys/mman.h>

#include "rig.h"

/* The sound request before it completes, and the one after it is flushed. */
static void check_fails_locally(enum ibv_wr_opcode opcode, struct ibv_sge sge,
				enum ibv_wc_status status)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_send_wr before = work_request(rig.a, IBV_WR_RDMA_WRITE, NULL), after = before;
	struct ibv_send_wr wr = work_request(rig.a, opcode, &sge);

	work_aim(&wr, address_of(rig.remote), rig.remote->rkey);
	wr.wr_id = 1;
	wr.send_flags = 0;
	before.next = &wr;
	wr.next = &after;
	rig_receive(&rig, 0, RIG_BYTES);
	CHECK_OK(work_post(rig.a, &before));
	SUCCESS(rig.a->send_cq);
	CHECK_EQ(COMPLETION(rig.a->send_cq, status).wr_id, 1);
	COMPLETION(rig.a->send_cq, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(endpoint_state(rig.a), IBV_QPS_ERR);
	CHECK(cq_stays_empty(rig.b->recv_cq));
}

static void check_unusable(struct ibv_sge sge)
{
	check_fails_locally(IBV_WR_SEND, sge, IBV_WC_LOC_PROT_ERR);
	check_fails_locally(IBV_WR_RDMA_WRITE, sge, IBV_WC_LOC_PROT_ERR);
	check_fails_locally(IBV_WR_RDMA_READ, sge, IBV_WC_LOC_PROT_ERR);
}

CASE(wrong_lkey_is_a_protection_error)
{
	struct ibv_sge sge = region_sge(region_create(the_pd(), PAGE, ACCESS_ALL), 0, SMALL);

	sge.lkey ^= 1;
	check_unusable(sge);
}

CASE(lkey_of_another_pd_is_a_protection_error)
{
	struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(the_context()));

	check_unusable(region_sge(region_create(pd, PAGE, ACCESS_ALL), 0, SMALL));
}

CASE(buffer_past_its_region_is_a_protection_error)
{
	check_unusable(region_sge(region_create(the_pd(), PAGE, ACCESS_ALL), PAGE - 1, 2));
}

CASE(results_need_local_write)
{
	struct ibv_sge sge = region_sge(region_create(the_pd(), PAGE, 0), 0, 8);

	check_fails_locally(IBV_WR_RDMA_READ, sge, IBV_WC_LOC_PROT_ERR);
	check_fails_locally(IBV_WR_ATOMIC_FETCH_AND_ADD, sge, IBV_WC_LOC_PROT_ERR);
}

CASE(message_over_2_gib_is_a_length_error)
{
	size_t length = (1ull << 31) + 1;
	void *pages = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = NOT_NULL(ibv_reg_mr(the_pd(), pages, length, IBV_ACCESS_ON_DEMAND));

	check_fails_locally(IBV_WR_RDMA_WRITE, region_sge(mr, 0, length), IBV_WC_LOC_LEN_ERR);
}

CASE(opcode_foreign_to_the_qp_type_fails)
{
	struct rig uc = rig_of(IBV_QPT_UC), ud = rig_of(IBV_QPT_UD);
	struct ibv_send_wr wr = work_request(ud.a, IBV_WR_RDMA_WRITE, NULL);

	rig_post(&uc, IBV_WR_RDMA_READ, 0, SMALL);
	COMPLETION(uc.a->send_cq, IBV_WC_LOC_QP_OP_ERR);
	CHECK_OK(work_post(ud.a, &wr));
	COMPLETION(ud.a->send_cq, IBV_WC_LOC_QP_OP_ERR);
}
