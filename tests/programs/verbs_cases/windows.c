/* Memory windows of both types, and the ways in which their keys end. */
#include "rig.h"

static struct ibv_mw *new_window(enum ibv_mw_type type)
{
	return NOT_NULL(ibv_alloc_mw(the_pd(), type));
}

static void bind_type_1(struct rig *rig, struct ibv_mw *mw, size_t length, unsigned int access)
{
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { rig->remote, address_of(rig->remote), length, access },
	};

	CHECK_OK(ibv_bind_mw(rig->b->qp, mw, &bind));
	CHECK_EQ(SUCCESS(rig->b->send_cq).opcode, IBV_WC_BIND_MW);
}

static uint32_t bind_type_2(struct rig *rig, struct ibv_mw *mw, unsigned int more_access,
			    enum ibv_wc_status status)
{
	struct ibv_send_wr wr = work_bind(mw, ibv_inc_rkey(mw->rkey), rig->remote);

	wr.bind_mw.bind_info.mw_access_flags |= more_access;
	CHECK_OK(work_post(rig->b, &wr));
	COMPLETION(rig->b->send_cq, status);
	mw->rkey = wr.bind_mw.rkey;
	return mw->rkey;
}

static uint32_t open_type_2(struct rig *rig, struct ibv_mw *mw)
{
	uint32_t rkey = bind_type_2(rig, mw, 0, IBV_WC_SUCCESS);

	rig_check_write(rig, address_of(rig->remote), rkey, rig->remote->addr);
	return rkey;
}

static void post_invalidating(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	struct ibv_send_wr wr = work_request(endpoint, opcode, NULL);

	wr.invalidate_rkey = rkey;
	CHECK_OK(work_post(endpoint, &wr));
}

static void check_closed(struct rig *rig, uint32_t rkey)
{
	rig_check_denied(rig, IBV_WR_RDMA_WRITE, address_of(rig->remote), rkey);
}

CASE(window_limits_the_range)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_1);

	bind_type_1(&rig, mw, SMALL, IBV_ACCESS_REMOTE_WRITE);
	rig_check_write(&rig, address_of(rig.remote), mw->rkey, rig.remote->addr);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, address_of(rig.remote) + 1, mw->rkey);
}

CASE(window_limits_the_rights)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_1);

	bind_type_1(&rig, mw, PAGE, IBV_ACCESS_REMOTE_READ);
	check_closed(&rig, mw->rkey);
}

CASE(window_grants_more_than_its_region)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig.remote = region_create(the_pd(), PAGE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	open_type_2(&rig, new_window(IBV_MW_TYPE_2));
	check_closed(&rig, rig.remote->rkey);
}

CASE(rebinding_ends_the_old_key)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_1);
	uint32_t old;

	bind_type_1(&rig, mw, PAGE, IBV_ACCESS_REMOTE_WRITE);
	old = mw->rkey;
	bind_type_1(&rig, mw, PAGE, IBV_ACCESS_REMOTE_WRITE);
	rig_check_write(&rig, address_of(rig.remote), mw->rkey, rig.remote->addr);
	check_closed(&rig, old);
}

CASE(empty_bind_closes_a_window)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_1);

	bind_type_1(&rig, mw, PAGE, IBV_ACCESS_REMOTE_WRITE);
	bind_type_1(&rig, mw, 0, IBV_ACCESS_REMOTE_WRITE);
	check_closed(&rig, mw->rkey);
	CHECK_OK(ibv_dereg_mr(rig.remote));
}

CASE(mr_is_busy_with_a_bound_window)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_2);
	uint32_t rkey = open_type_2(&rig, mw);

	CHECK_EQ(ibv_dereg_mr(rig.remote), EBUSY);
	CHECK_OK(ibv_dealloc_mw(mw));
	check_closed(&rig, rkey);
	CHECK_OK(ibv_dereg_mr(rig.remote));
}

CASE(zero_based_window_is_reached_by_offset)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	uint32_t rkey =
		bind_type_2(&rig, new_window(IBV_MW_TYPE_2), IBV_ACCESS_ZERO_BASED, IBV_WC_SUCCESS);

	rig_check_write(&rig, 100, rkey, region_at(rig.remote, 100));
}

CASE(type_2_window_belongs_to_one_qp)
{
	struct rig rig = rig_of(IBV_QPT_RC), other = rig_of(IBV_QPT_RC);
	uint32_t rkey = open_type_2(&rig, new_window(IBV_MW_TYPE_2));

	rig_check_denied(&other, IBV_WR_RDMA_WRITE, address_of(rig.remote), rkey);
}

CASE(local_invalidate_frees_a_window)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_2);

	for (int i = 0; i < 2; i++) {
		post_invalidating(rig.b, IBV_WR_LOCAL_INV, open_type_2(&rig, mw));
		CHECK_EQ(SUCCESS(rig.b->send_cq).opcode, IBV_WC_LOCAL_INV);
	}
	check_closed(&rig, mw->rkey);
}

CASE(send_with_invalidate_closes_a_window)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	uint32_t rkey = open_type_2(&rig, new_window(IBV_MW_TYPE_2));

	rig_receive(&rig, 1, SMALL);
	post_invalidating(rig.a, IBV_WR_SEND_WITH_INV, rkey);
	SUCCESS(rig.a->send_cq);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).invalidated_rkey, rkey);
	check_closed(&rig, rkey);
}

CASE(bound_type_2_window_cannot_be_bound_again)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_2);

	open_type_2(&rig, mw);
	bind_type_2(&rig, mw, 0, IBV_WC_MW_BIND_ERR);
	WAIT_UNTIL(endpoint_state(rig.b) == IBV_QPS_ERR);
}

CASE(bind_needs_the_regions_consent)
{
	static const int lacking[] = { IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_MW_BIND };

	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		struct rig rig = rig_of(IBV_QPT_RC);

		rig.remote = region_create(the_pd(), PAGE, lacking[i]);
		bind_type_2(&rig, new_window(IBV_MW_TYPE_2), 0, IBV_WC_MW_BIND_ERR);
	}
}

CASE(type_2_window_cannot_be_bound_to_nothing)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = new_window(IBV_MW_TYPE_2);
	struct ibv_send_wr wr = work_bind(mw, ibv_inc_rkey(mw->rkey), rig.remote);

	wr.bind_mw.bind_info.length = 0;
	CHECK_OK(work_post(rig.b, &wr));
	COMPLETION(rig.b->send_cq, IBV_WC_MW_BIND_ERR);
	CHECK_OK(ibv_dereg_mr(rig.remote));
}

CASE(type_2_window_is_invalidated_by_its_own_qp_alone)
{
	struct rig rig = rig_of(IBV_QPT_RC), other = rig_of(IBV_QPT_RC);
	uint32_t rkey = open_type_2(&rig, new_window(IBV_MW_TYPE_2));

	post_invalidating(other.b, IBV_WR_LOCAL_INV, rkey);
	COMPLETION(other.b->send_cq, IBV_WC_MW_BIND_ERR);
	rig_check_write(&rig, address_of(rig.remote), rkey, rig.remote->addr);
}
