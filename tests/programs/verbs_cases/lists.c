/* A classic list of requests is posted up to its first bad one, an extended one all or not. */
#include "rig.h"

#define TOO_MANY 256

static struct rig rig_in_style(bool extended)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	options.extended = extended;
	return rig_with(options, options);
}

static struct ibv_qp_cap capacities(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(endpoint->qp, &attr, IBV_QP_CAP, &init));
	CHECK(init.cap.max_send_wr < TOO_MANY && init.cap.max_recv_wr < TOO_MANY);
	return init.cap;
}

/* Empty requests, numbered from 0. */
static struct ibv_send_wr *send_list(struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				     uint32_t count)
{
	static struct ibv_send_wr list[TOO_MANY];

	for (uint32_t i = 0; i < count; i++) {
		list[i] = work_request(endpoint, opcode, NULL);
		list[i].wr_id = i;
		list[i].next = i + 1 < count ? &list[i + 1] : NULL;
	}
	return list;
}

static struct ibv_recv_wr *receive_list(uint32_t count)
{
	static struct ibv_recv_wr list[TOO_MANY];

	for (uint32_t i = 0; i < count; i++)
		list[i] = (struct ibv_recv_wr){ .wr_id = i,
						.next = i + 1 < count ? &list[i + 1] : NULL };
	return list;
}

static void check_completions(struct ibv_cq *cq, uint32_t count, enum ibv_wc_status status)
{
	for (uint32_t i = 0; i < count; i++)
		CHECK_EQ(COMPLETION(cq, status).wr_id, i);
	CHECK(cq_stays_empty(cq));
}

/* Three WRITEs, of which the second has too many entries or too much inline data. */
static struct ibv_send_wr *spoilt_list(struct rig *rig, bool inline_data)
{
	static struct ibv_sge sges[TOO_MANY];
	struct ibv_send_wr *list = send_list(rig->a, IBV_WR_RDMA_WRITE, 3);
	struct ibv_qp_cap cap = capacities(rig->a);

	sges[0] = region_sge(rig->local, 0, inline_data ? cap.max_inline_data + 1 : 1);
	list[1].sg_list = sges;
	list[1].num_sge = inline_data ? 1 : cap.max_send_sge + 1;
	list[1].send_flags |= inline_data ? IBV_SEND_INLINE : 0;
	return list;
}

CASE(send_list_stops_at_an_oversized_request)
{
	struct rig rig = rig_in_style(false);

	for (int inline_data = 0; inline_data < 2; inline_data++) {
		struct ibv_send_wr *list = spoilt_list(&rig, inline_data), *bad = NULL;

		CHECK_EQ(ibv_post_send(rig.a->qp, list, &bad), EINVAL);
		CHECK(bad == &list[1]);
		check_completions(rig.a->send_cq, 1, IBV_WC_SUCCESS);
	}
	rig_exchange(&rig);
}

CASE(send_list_stops_at_a_full_queue)
{
	struct rig rig = rig_in_style(false);
	uint32_t depth = capacities(rig.a).max_send_wr;
	struct ibv_send_wr *list = send_list(rig.a, IBV_WR_SEND, depth + 2), *bad = NULL;

	CHECK_EQ(ibv_post_send(rig.a->qp, list, &bad), ENOMEM);
	CHECK(bad == &list[depth]);
	endpoint_move(rig.a, IBV_QPS_ERR);
	check_completions(rig.a->send_cq, depth, IBV_WC_WR_FLUSH_ERR);
}

CASE(inline_lengths_do_not_wrap_round)
{
	struct rig rig = rig_in_style(false);
	struct ibv_sge sges[] = { region_sge(rig.local, 0, 1u << 31),
				  region_sge(rig.local, 0, 1u << 31) };
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, sges);

	wr.num_sge = ARRAY_SIZE(sges);
	wr.send_flags |= IBV_SEND_INLINE;
	CHECK_EQ(work_post(rig.a, &wr), EINVAL);
}

static struct rig rig_in_init(bool extended)
{
	struct rig rig = rig_in_style(extended);

	endpoint_move(rig.a, IBV_QPS_RESET);
	endpoint_move(rig.a, IBV_QPS_INIT);
	return rig;
}

static void check_nothing_was_queued(struct rig *rig)
{
	endpoint_move(rig->a, IBV_QPS_RTR);
	endpoint_move(rig->a, IBV_QPS_RTS);
	CHECK(cq_stays_empty(rig->a->send_cq));
	rig_exchange(rig);
}

CASE(send_list_before_rts_is_refused_from_its_start)
{
	struct rig rig = rig_in_init(false);
	struct ibv_send_wr *list = send_list(rig.a, IBV_WR_RDMA_WRITE, 2), *bad = NULL;

	CHECK_EQ(ibv_post_send(rig.a->qp, list, &bad), EINVAL);
	check_nothing_was_queued(&rig);
	CHECK(bad == list);
}

CASE(receive_list_stops_at_an_oversized_request)
{
	struct rig rig = rig_in_style(false);
	struct ibv_recv_wr *list = receive_list(3), *bad = NULL;
	struct ibv_sge sges[TOO_MANY] = { 0 };

	list[1].sg_list = sges;
	list[1].num_sge = capacities(rig.b).max_recv_sge + 1;
	CHECK_EQ(ibv_post_recv(rig.b->qp, list, &bad), EINVAL);
	CHECK(bad == &list[1]);
	endpoint_move(rig.b, IBV_QPS_ERR);
	check_completions(rig.b->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

CASE(receive_list_stops_at_a_full_queue)
{
	struct rig rig = rig_in_style(false);
	uint32_t depth = capacities(rig.b).max_recv_wr;
	struct ibv_recv_wr *list = receive_list(depth + 2), *bad = NULL;

	CHECK_EQ(ibv_post_recv(rig.b->qp, list, &bad), ENOMEM);
	CHECK(bad == &list[depth]);
	endpoint_move(rig.b, IBV_QPS_ERR);
	check_completions(rig.b->recv_cq, depth, IBV_WC_WR_FLUSH_ERR);
}

CASE(receive_in_reset_is_refused)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), endpoint_defaults(IBV_QPT_RC));

	CHECK_EQ(work_receive(endpoint, 0, NULL, 0), EINVAL);
}

CASE(srq_list_stops_at_its_first_bad_request)
{
	struct ibv_srq *srq = plain_srq(8);
	struct ibv_recv_wr *list = receive_list(3), *bad = NULL;
	struct ibv_sge sges[TOO_MANY] = { 0 };
	struct ibv_srq_attr attr;

	CHECK_OK(ibv_query_srq(srq, &attr));
	list[1].sg_list = sges;
	list[1].num_sge = attr.max_sge + 1;
	CHECK_EQ(ibv_post_srq_recv(srq, list, &bad), EINVAL);
	CHECK(bad == &list[1]);
	list = receive_list(attr.max_wr + 1);
	CHECK_EQ(ibv_post_srq_recv(srq, list, &bad), ENOMEM);
	CHECK(bad == &list[attr.max_wr - 1]);
}

CASE(batch_as_long_as_the_queue_completes_in_order)
{
	struct rig rig = rig_in_style(true);
	uint32_t depth = capacities(rig.a).max_send_wr;

	for (int lap = 0; lap < 3; lap++) {
		CHECK_OK(work_post(rig.a, send_list(rig.a, IBV_WR_RDMA_WRITE, depth - lap)));
		check_completions(rig.a->send_cq, depth - lap, IBV_WC_SUCCESS);
	}
}

CASE(batch_with_an_oversized_request_fails_whole)
{
	struct rig rig = rig_in_style(true);

	for (int inline_data = 0; inline_data < 2; inline_data++) {
		CHECK_EQ(work_post(rig.a, spoilt_list(&rig, inline_data)), ENOSPC);
		CHECK(cq_stays_empty(rig.a->send_cq));
		rig_exchange(&rig);
	}
}

CASE(batch_with_an_oversized_inline_list_fails_whole)
{
	struct rig rig = rig_in_style(true);
	struct ibv_send_wr *list = spoilt_list(&rig, true);

	list[1].sg_list[0].length--;
	list[1].sg_list[list[1].num_sge++] = region_sge(rig.local, 0, 1);
	CHECK_EQ(work_post(rig.a, list), ENOSPC);
	CHECK(cq_stays_empty(rig.a->send_cq));
	rig_exchange(&rig);
}

CASE(batch_longer_than_the_queue_fails_whole)
{
	struct rig rig = rig_in_style(true);
	uint32_t depth = capacities(rig.a).max_send_wr;

	CHECK_EQ(work_post(rig.a, send_list(rig.a, IBV_WR_RDMA_WRITE, depth + 1)), ENOSPC);
	CHECK(cq_stays_empty(rig.a->send_cq));
	rig_exchange(&rig);
}

CASE(batch_before_rts_is_refused)
{
	struct rig rig = rig_in_init(true);

	CHECK_EQ(work_post(rig.a, send_list(rig.a, IBV_WR_RDMA_WRITE, 2)), EINVAL);
	check_nothing_was_queued(&rig);
}

CASE(batch_waits_for_its_completing_call)
{
	struct rig rig = rig_in_style(true);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.a->qp);

	memset(rig.local->addr, 0xee, SMALL);
	ibv_wr_start(qp);
	for (qp->wr_id = 0; qp->wr_id < 3; qp->wr_id++) {
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, rig.remote->rkey, address_of(rig.remote));
		ibv_wr_set_sge(qp, rig.local->lkey, address_of(rig.local), SMALL);
	}
	CHECK(cq_stays_empty(rig.a->send_cq));
	filler_check(rig.remote->addr, SMALL, 0);
	CHECK_OK(ibv_wr_complete(qp));
	check_completions(rig.a->send_cq, 3, IBV_WC_SUCCESS);
	filler_check(rig.remote->addr, SMALL, 0xee);
}

CASE(abort_forgets_a_batch_and_its_error)
{
	struct rig rig = rig_in_style(true);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.a->qp);
	uint32_t too_long = capacities(rig.a).max_inline_data + 1;

	for (int i = 0; i < TOO_MANY; i++) {
		ibv_wr_start(qp);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_send(qp);
		ibv_wr_set_inline_data(qp, rig.local->addr, i % 2 ? too_long : SMALL);
		ibv_wr_abort(qp);
	}
	ibv_wr_start(qp);
	CHECK_OK(ibv_wr_complete(qp));
	CHECK(cq_stays_empty(rig.a->send_cq));
	rig_exchange(&rig);
}

CASE(classic_and_extended_posts_share_one_queue)
{
	struct rig rig = rig_in_style(true);
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_RDMA_WRITE, NULL);

	for (wr.wr_id = 0; wr.wr_id < 10; wr.wr_id++) {
		rig.a->options.extended = wr.wr_id % 2;
		CHECK_OK(work_post(rig.a, &wr));
	}
	check_completions(rig.a->send_cq, 10, IBV_WC_SUCCESS);
}
