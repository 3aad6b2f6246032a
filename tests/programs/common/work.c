#include "work.h"

#include <unistd.h>

#include "check.h"

struct ibv_send_wr work_request(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				struct ibv_sge *sge)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = sge,
		.num_sge = sge ? 1 : 0,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (endpoint->options.type == IBV_QPT_UD) {
		wr.wr.ud.ah = endpoint->ah;
		wr.wr.ud.remote_qpn = endpoint->peer.qpn;
		wr.wr.ud.remote_qkey = ENDPOINT_QKEY;
	}
	return wr;
}

void work_aim(struct ibv_send_wr *wr, uint64_t address, uint32_t rkey)
{
	switch (wr->opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wr->wr.atomic.remote_addr = address;
		wr->wr.atomic.rkey = rkey;
		break;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
	case IBV_WR_RDMA_READ:
	case IBV_WR_ATOMIC_WRITE:
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = rkey;
		break;
	default:
		break;
	}
}

struct ibv_send_wr work_bind(struct ibv_mw *mw, uint32_t rkey, struct ibv_mr *mr)
{
	return (struct ibv_send_wr){
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw, rkey, { mr, (uintptr_t)mr->addr, mr->length, ACCESS_REMOTE } },
	};
}

/* Returns whether the operation takes a scatter list. */
static bool build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		return true;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		return true;
	case IBV_WR_SEND_WITH_INV:
		ibv_wr_send_inv(qp, wr->invalidate_rkey);
		return true;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		return true;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		return true;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		return true;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		return true;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
		return true;
	case IBV_WR_ATOMIC_WRITE:
		ibv_wr_atomic_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr,
				    (void *)(uintptr_t)wr->sg_list->addr);
		return false;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		return false;
	case IBV_WR_LOCAL_INV:
		ibv_wr_local_inv(qp, wr->invalidate_rkey);
		return false;
	default:
		FAIL("opcode %d has no ibv_wr_*() form here", wr->opcode);
	}
}

static void build_inline_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf parts[ENDPOINT_MAX_SGE];

	CHECK(wr->num_sge <= ENDPOINT_MAX_SGE);
	for (int i = 0; i < wr->num_sge; i++)
		parts[i] = (struct ibv_data_buf){ (void *)(uintptr_t)wr->sg_list[i].addr,
						  wr->sg_list[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, parts->addr, parts->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, parts);
}

static void build_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	if (wr->send_flags & IBV_SEND_INLINE)
		build_inline_data(qp, wr);
	else if (wr->num_sge == 1)
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

static int post_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_start(qp);
	for (; wr; wr = wr->next) {
		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags;
		if (build_operation(qp, wr))
			build_data(qp, wr);
		if (qp->qp_base.qp_type == IBV_QPT_UD)
			ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey);
		if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
			ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
	}
	return ibv_wr_complete(qp);
}

int work_post(struct endpoint *endpoint, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	if (endpoint->options.extended)
		return post_extended(NOT_NULL(ibv_qp_to_qp_ex(endpoint->qp)), wr);
	return ibv_post_send(endpoint->qp, wr, &bad);
}

int work_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count }, *bad;

	if (endpoint->options.srq)
		return ibv_post_srq_recv(endpoint->options.srq, &wr, &bad);
	return ibv_post_recv(endpoint->qp, &wr, &bad);
}

struct ibv_wc completion_expect(const char *file, int line, struct ibv_cq *cq,
				enum ibv_wc_status status)
{
	double deadline = now_seconds() + PATIENCE_SECONDS;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		check_deadline(file, line, "a completion", deadline);
	check_equal(file, line, "the result of ibv_poll_cq", count, 1);
	if (wc.status != status)
		check_fail(file, line, "request %llu ended with \"%s\", not \"%s\"",
			   (unsigned long long)wc.wr_id, ibv_wc_status_str(wc.status),
			   ibv_wc_status_str(status));
	return wc;
}

bool cq_stays_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (int i = 0; i < 10; i++) {
		usleep(2000);
		if (ibv_poll_cq(cq, 1, &wc))
			return false;
	}
	return true;
}
