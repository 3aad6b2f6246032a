/* What posting accepts, and which requests report their completion. */
#include "rig.h"

static struct rig extended_rig(void)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	options.extended = true;
	return rig_with(options, options);
}

static struct ibv_qp_cap capacities(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(endpoint->qp, &attr, IBV_QP_CAP, &init));
	return init.cap;
}

CASE(full_queues_refuse_more)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, NULL);
	struct ibv_qp_cap cap = capacities(rig.a);

	for (uint32_t i = 0; i < cap.max_send_wr; i++)
		CHECK_OK(work_post(rig.a, &wr));
	CHECK_EQ(work_post(rig.a, &wr), ENOMEM);
	for (uint32_t i = 0; i < cap.max_recv_wr; i++)
		CHECK_OK(work_receive(rig.a, i, NULL, 0));
	CHECK_EQ(work_receive(rig.a, 0, NULL, 0), ENOMEM);
}

CASE(oversized_requests_are_refused)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_qp_cap cap = capacities(rig.a);
	struct ibv_sge sges[256] = { region_sge(rig.local, 0, cap.max_inline_data + 1) };
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, sges);

	CHECK(cap.max_send_sge < ARRAY_SIZE(sges) && cap.max_recv_sge < ARRAY_SIZE(sges));
	CHECK_EQ(work_receive(rig.b, 0, sges, cap.max_recv_sge + 1), EINVAL);
	wr.num_sge = cap.max_send_sge + 1;
	CHECK_EQ(work_post(rig.a, &wr), EINVAL);
	wr.num_sge = 1;
	wr.send_flags |= IBV_SEND_INLINE;
	CHECK_EQ(work_post(rig.a, &wr), EINVAL);
	rig_exchange(&rig);
}

CASE(signal_all_reports_every_request)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct ibv_send_wr wr = { .wr_id = 9, .opcode = IBV_WR_RDMA_WRITE };
	struct rig rig;

	options.signal_all = true;
	rig = rig_with(options, options);
	CHECK_OK(work_post(rig.a, &wr));
	CHECK_EQ(SUCCESS(rig.a->send_cq).wr_id, 9);
}

CASE(unsignalled_requests_free_their_slots)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_RDMA_WRITE, NULL);

	for (wr.wr_id = 1; wr.wr_id <= 1024; wr.wr_id++) {
		wr.send_flags = wr.wr_id % 32 ? 0 : IBV_SEND_SIGNALED;
		CHECK_OK(work_post(rig.a, &wr));
		if (wr.send_flags)
			CHECK_EQ(SUCCESS(rig.a->send_cq).wr_id, wr.wr_id);
	}
}

CASE(aborted_batch_is_never_sent)
{
	struct rig rig = extended_rig();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(rig.a->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, rig.local->lkey, address_of(rig.local), SMALL);
	ibv_wr_abort(qp);
	rig_exchange(&rig);
}

/* Older rxe providers record a wrong length for both kinds of list. */
static void check_uneven_list(unsigned int flags)
{
	struct rig rig = extended_rig();
	struct ibv_sge sges[] = { region_sge(rig.local, 0, 10), region_sge(rig.local, 10, 100) };
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, sges);

	wr.num_sge = ARRAY_SIZE(sges);
	wr.send_flags |= flags;
	pattern_fill(rig.local->addr, 110, 1);
	rig_receive(&rig, 0, PAGE);
	CHECK_OK(work_post(rig.a, &wr));
	CHECK_EQ(SUCCESS(rig.b->recv_cq).byte_len, 110);
	pattern_check(rig.remote->addr, 110, 1);
}

CASE(extended_scatter_list_has_its_whole_length)
{
	check_uneven_list(0);
}

CASE(extended_inline_list_has_its_whole_length)
{
	check_uneven_list(IBV_SEND_INLINE);
}

CASE(inline_data_needs_no_key)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	uint8_t data[SMALL];
	struct ibv_sge sge = { (uintptr_t)data, sizeof(data), 0 };
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, &sge);

	pattern_fill(data, sizeof(data), 1);
	wr.send_flags |= IBV_SEND_INLINE;
	CHECK_OK(work_post(rig.a, &wr));
	/* The receive comes late, so the data that arrives is a retransmission's. */
	explicit_bzero(data, sizeof(data));
	CHECK(cq_stays_empty(rig.a->send_cq));
	rig_receive(&rig, 0, SMALL);
	SUCCESS(rig.b->recv_cq);
	pattern_check(rig.remote->addr, SMALL, 1);
}

CASE(senders_completion_tells_of_immediate_data)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND_WITH_IMM, IBV_WR_SEND,
						      IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_WRITE };
	struct rig rig = rig_of(IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		rig_receive(&rig, 0, SMALL);
		rig_post(&rig, opcodes[i], 0, SMALL);
		CHECK_EQ(SUCCESS(rig.a->send_cq).wc_flags, i % 2 ? 0 : IBV_WC_WITH_IMM);
	}
}
