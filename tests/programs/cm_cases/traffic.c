#include "traffic.h"

#include "cm.h"
#include "common/pattern.h"
#include "common/work.h"

enum {
	DEPTH = 4,
	SEND_OFFSET = CM_BUFFER_BYTES / 2
};

static void post_receive(struct rdma_cm_id *id)
{
	struct ibv_sge sge = region_sge(id->context, 0, SEND_OFFSET);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK_OK(ibv_post_recv(id->qp, &wr, &bad));
}

void traffic_prepare(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = NOT_NULL(ibv_create_cq(id->verbs, DEPTH, NULL, NULL, 0)),
		.recv_cq = NOT_NULL(ibv_create_cq(id->verbs, DEPTH, NULL, NULL, 0)),
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = id->qp_type,
		.sq_sig_all = 1,
	};

	CHECK_OK(rdma_create_qp(id, NULL, &attr));
	id->context = region_create(id->pd, CM_BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	/* The spare receive would show a message that came twice. */
	post_receive(id);
	post_receive(id);
}

void traffic_send(struct rdma_cm_id *id, struct rdma_ud_param *destination, uint64_t seed)
{
	struct ibv_sge sge = region_sge(id->context, SEND_OFFSET, CM_MESSAGE_BYTES);
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 }, *bad;

	if (destination) {
		wr.wr.ud.ah = NOT_NULL(ibv_create_ah(id->pd, &destination->ah_attr));
		wr.wr.ud.remote_qpn = destination->qp_num;
		wr.wr.ud.remote_qkey = destination->qkey;
	}
	pattern_fill(region_at(id->context, SEND_OFFSET), CM_MESSAGE_BYTES, seed);
	CHECK_OK(ibv_post_send(id->qp, &wr, &bad));
	SUCCESS(id->qp->send_cq);
}

void traffic_receive(struct rdma_cm_id *id, uint64_t seed)
{
	size_t header = id->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;

	CHECK_EQ(SUCCESS(id->qp->recv_cq).byte_len, header + CM_MESSAGE_BYTES);
	pattern_check(region_at(id->context, header), CM_MESSAGE_BYTES, seed);
	post_receive(id);
}

void traffic_both_ways(struct rdma_cm_id *one, struct rdma_cm_id *other)
{
	traffic_send(one, NULL, 1);
	traffic_receive(other, 1);
	traffic_send(other, NULL, 2);
	traffic_receive(one, 2);
}

struct ibv_qp_attr traffic_query(struct rdma_cm_id *id)
{
	int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_TIMEOUT |
		   IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
		   IBV_QP_MAX_DEST_RD_ATOMIC;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(id->qp, &attr, mask, &init));
	return attr;
}
