/* Completion queues: sizes, resizing, overrun and the extended polling calls. */
#include <endian.h>

#include "events.h"
#include "rig.h"

static void deliver_range(struct rig *rig, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		rig_deliver(rig, id, 0);
}

static void collect_range(struct ibv_cq *cq, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		CHECK_EQ(SUCCESS(cq).wr_id, id);
	CHECK(cq_stays_empty(cq));
}

static struct ibv_cq_ex *extended_cq(uint64_t fields)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 4, .wc_flags = fields };

	return ibv_create_cq_ex(the_context(), &attr);
}

static int start_poll(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = { 0 };

	return ibv_start_poll(cq, &attr);
}

CASE(bad_cqs_are_refused)
{
	struct ibv_context *context = the_context();

	CHECK_REFUSED(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	CHECK_REFUSED(ibv_create_cq(context, the_limits().max_cqe + 1, NULL, NULL, 0), EINVAL);
	CHECK_REFUSED(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors), EINVAL);
	CHECK_REFUSED(extended_cq(IBV_WC_EX_WITH_TM_INFO), EOPNOTSUPP);
}

CASE(cq_holds_as_many_entries_as_it_reports)
{
	struct ibv_cq *cq = plain_cq(5);
	struct rig rig = rig_receiving_on(cq);

	CHECK(cq->cqe >= 5);
	for (int lap = 0; lap < 3; lap++) {
		deliver_range(&rig, 0, cq->cqe);
		collect_range(cq, 0, cq->cqe);
	}
	CHECK(stays_quiet(the_context()->async_fd));
}

CASE(cq_resize_keeps_its_entries)
{
	struct ibv_cq *cq = plain_cq(6);
	struct rig rig = rig_receiving_on(cq);

	/* So that the entries lie across the end of the ring. */
	deliver_range(&rig, 0, 5);
	collect_range(cq, 0, 5);
	deliver_range(&rig, 0, 6);
	CHECK_OK(ibv_resize_cq(cq, 100));
	CHECK(cq->cqe >= 100);
	deliver_range(&rig, 6, 100);
	collect_range(cq, 0, 100);
	deliver_range(&rig, 0, 3);
	CHECK_OK(ibv_resize_cq(cq, 4));
	collect_range(cq, 0, 3);
}

CASE(bad_cq_resize_changes_nothing)
{
	struct ibv_cq *cq = plain_cq(32);
	struct rig rig = rig_receiving_on(cq);

	deliver_range(&rig, 0, 20);
	CHECK_EQ(ibv_resize_cq(cq, 2), EINVAL);
	CHECK_EQ(ibv_resize_cq(cq, 0), EINVAL);
	CHECK_EQ(ibv_resize_cq(cq, the_limits().max_cqe + 1), EINVAL);
	collect_range(cq, 0, 20);
}

CASE(cq_overrun_is_an_event)
{
	struct ibv_cq *cq = plain_cq(4);
	struct rig rig = rig_receiving_on(cq);

	deliver_range(&rig, 0, cq->cqe);
	CHECK(stays_quiet(the_context()->async_fd));
	rig_receive(&rig, 0, SMALL);
	rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	expect_event(IBV_EVENT_CQ_ERR, cq);
}

CASE(extended_cq_gives_every_field)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct rig rig = rig_receiving_on(ibv_cq_ex_to_cq(cq));
	struct ibv_sge sge = region_sge(rig.local, 0, 33);
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND_WITH_IMM, &sge);

	wr.imm_data = htobe32(0x01020304);
	rig_receive(&rig, 77, SMALL);
	CHECK_OK(work_post(rig.a, &wr));
	WAIT_UNTIL(start_poll(cq) == 0);
	CHECK_EQ(cq->wr_id, 77);
	CHECK_EQ(cq->status, IBV_WC_SUCCESS);
	CHECK_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	CHECK_EQ(ibv_wc_read_byte_len(cq), 33);
	CHECK_EQ(ibv_wc_read_qp_num(cq), rig.b->qp->qp_num);
	CHECK(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
	CHECK_EQ(ibv_wc_read_imm_data(cq), wr.imm_data);
	ibv_end_poll(cq);
	CHECK_EQ(start_poll(cq), ENOENT);
}

/* Older rxe providers step past the end here, and then report completions that never were. */
CASE(extended_cq_polled_past_its_end)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct rig rig = rig_receiving_on(ibv_cq_ex_to_cq(cq));

	for (uint64_t id = 0; id < 30; id += 3) {
		deliver_range(&rig, id, id + 3);
		for (uint64_t next = id; next < id + 3;) {
			WAIT_UNTIL(start_poll(cq) == 0);
			do
				CHECK_EQ(cq->wr_id, next++);
			while (ibv_next_poll(cq) == 0);
			ibv_end_poll(cq);
		}
		CHECK_EQ(start_poll(cq), ENOENT);
	}
}

/* A rig whose four queues all complete on one extended CQ. */
static struct rig rig_on(struct ibv_cq_ex *cq, enum ibv_qp_type type)
{
	struct endpoint_options options = endpoint_defaults(type);

	options.send_cq = options.recv_cq = ibv_cq_ex_to_cq(cq);
	return rig_with(options, options);
}

static struct ibv_wc read_fields(struct ibv_cq_ex *cq)
{
	return (struct ibv_wc){ .wr_id = cq->wr_id,
				.status = cq->status,
				.opcode = ibv_wc_read_opcode(cq),
				.vendor_err = ibv_wc_read_vendor_err(cq),
				.byte_len = ibv_wc_read_byte_len(cq),
				.imm_data = ibv_wc_read_imm_data(cq),
				.qp_num = ibv_wc_read_qp_num(cq),
				.src_qp = ibv_wc_read_src_qp(cq),
				.wc_flags = ibv_wc_read_wc_flags(cq),
				.slid = ibv_wc_read_slid(cq),
				.sl = ibv_wc_read_sl(cq),
				.dlid_path_bits = ibv_wc_read_dlid_path_bits(cq) };
}

static struct ibv_wc next_extended(struct ibv_cq_ex *cq)
{
	struct ibv_wc wc;

	WAIT_UNTIL(start_poll(cq) == 0);
	wc = read_fields(cq);
	ibv_end_poll(cq);
	return wc;
}

CASE(extended_cq_describes_a_datagram_as_a_classic_one_does)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct endpoint_options a = endpoint_defaults(IBV_QPT_UD), b = a;
	struct ibv_wc classic, extended;
	struct rig rig;

	b.recv_cq = ibv_cq_ex_to_cq(cq);
	rig = rig_with(a, b);
	for (int i = 0; i < 2; i++) {
		rig_receive(&rig, 7, PAGE);
		rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	}
	classic = SUCCESS(b.recv_cq);
	extended = next_extended(cq);
	CHECK_EQ(extended.wr_id, 7);
	CHECK_EQ(extended.byte_len, GRH_BYTES + SMALL);
	CHECK_EQ(extended.qp_num, rig.b->qp->qp_num);
	CHECK_EQ(extended.src_qp, rig.a->qp->qp_num);
	CHECK(extended.wc_flags & IBV_WC_GRH);
	CHECK_EQ(extended.wc_flags, classic.wc_flags);
	CHECK_EQ(extended.vendor_err, 0);
	CHECK_EQ(extended.slid, classic.slid);
	CHECK_EQ(extended.sl, classic.sl);
	CHECK_EQ(extended.dlid_path_bits, classic.dlid_path_bits);
}

CASE(extended_cq_describes_requests_and_failures)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct rig rig = rig_on(cq, IBV_QPT_RC);
	struct ibv_wc wc;

	rig_post(&rig, IBV_WR_RDMA_READ, 1, 33);
	wc = next_extended(cq);
	CHECK(wc.wr_id == 1 && wc.status == IBV_WC_SUCCESS && wc.opcode == IBV_WC_RDMA_READ);
	CHECK_EQ(wc.byte_len, 33);
	CHECK_EQ(wc.qp_num, rig.a->qp->qp_num);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, region_sge(rig.local, 0, SMALL),
		    address_of(rig.remote), rig.remote->rkey ^ 1);
	wc = next_extended(cq);
	CHECK_EQ(wc.status, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(wc.qp_num, rig.a->qp->qp_num);
}

CASE(extended_cq_gives_the_invalidated_key)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct rig rig = rig_receiving_on(ibv_cq_ex_to_cq(cq));
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(the_pd(), IBV_MW_TYPE_2));
	struct ibv_send_wr bind = work_bind(mw, ibv_inc_rkey(mw->rkey), rig.remote);
	struct ibv_send_wr send = work_request(rig.a, IBV_WR_SEND_WITH_INV, NULL);

	CHECK_OK(work_post(rig.b, &bind));
	SUCCESS(rig.b->send_cq);
	send.invalidate_rkey = bind.bind_mw.rkey;
	rig_receive(&rig, 0, SMALL);
	CHECK_OK(work_post(rig.a, &send));
	WAIT_UNTIL(start_poll(cq) == 0);
	CHECK(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_INV);
	CHECK_EQ(ibv_wc_read_invalidated_rkey(cq), send.invalidate_rkey);
	ibv_end_poll(cq);
}

CASE(extended_poll_goes_on_after_finding_nothing)
{
	struct ibv_cq_ex *cq = NOT_NULL(extended_cq(IBV_WC_STANDARD_FLAGS));
	struct rig rig = rig_receiving_on(ibv_cq_ex_to_cq(cq));

	for (uint64_t id = 0; id < 30; id += 3) {
		deliver_range(&rig, id, id + 1);
		WAIT_UNTIL(start_poll(cq) == 0);
		CHECK_EQ(cq->wr_id, id);
		CHECK_EQ(ibv_next_poll(cq), ENOENT);
		CHECK_EQ(ibv_next_poll(cq), ENOENT);
		ibv_end_poll(cq);
		/* A batch that ends early leaves the rest, for either kind of poll. */
		deliver_range(&rig, id + 1, id + 3);
		CHECK_EQ(next_extended(cq).wr_id, id + 1);
		CHECK_EQ(SUCCESS(ibv_cq_ex_to_cq(cq)).wr_id, id + 2);
		CHECK_EQ(start_poll(cq), ENOENT);
	}
}
