#include "xrc.h"

#include <fcntl.h>
#include <stdlib.h>

#include "check.h"

#define DEPTH 64

struct ibv_xrcd *xrcd_try_open(struct ibv_context *context, int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   flags };

	return ibv_open_xrcd(context, &attr);
}

struct ibv_xrcd *xrcd_private(struct ibv_context *context)
{
	return NOT_NULL(xrcd_try_open(context, -1, O_CREAT));
}

struct ibv_srq *xrc_srq_create(struct ibv_pd *pd, struct ibv_xrcd *xrcd, struct ibv_cq *cq)
{
	struct ibv_srq_init_attr_ex attr = { .attr = { .max_wr = DEPTH, .max_sge = 1 },
					     .comp_mask =
						     IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
						     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
					     .srq_type = IBV_SRQT_XRC,
					     .pd = pd,
					     .xrcd = xrcd,
					     .cq = cq };

	return NOT_NULL(ibv_create_srq_ex(pd->context, &attr));
}

uint32_t xrc_srq_number(struct ibv_srq *srq)
{
	uint32_t number = 0;

	CHECK_OK(ibv_get_srq_num(srq, &number));
	return number;
}

static struct endpoint *create(struct adapter *adapter, struct ibv_qp_init_attr_ex *attr)
{
	struct endpoint *endpoint = NOT_NULL(calloc(1, sizeof(*endpoint)));

	endpoint->adapter = adapter;
	endpoint->options = endpoint_defaults(IBV_QPT_RC);
	endpoint->options.extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	endpoint->send_cq = attr->send_cq;
	endpoint->qp = NOT_NULL(ibv_create_qp_ex(adapter->context, attr));
	CHECK_EQ(endpoint->qp->qp_type, attr->qp_type);
	return endpoint;
}

struct endpoint *xrc_initiator_create(struct adapter *adapter, bool extended)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = NOT_NULL(ibv_create_cq(adapter->context, DEPTH, NULL, NULL, 0)),
		.cap = { .max_send_wr = DEPTH, .max_send_sge = 1 },
		.qp_type = IBV_QPT_XRC_SEND,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = adapter->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	};

	return create(adapter, &attr);
}

struct endpoint *xrc_target_create(struct adapter *adapter, struct ibv_xrcd *xrcd)
{
	return create(adapter, &(struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
							      .comp_mask = IBV_QP_INIT_ATTR_XRCD,
							      .xrcd = xrcd });
}

struct ibv_qp *xrc_target_try_open(struct ibv_xrcd *xrcd, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = { .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
						      IBV_QP_OPEN_ATTR_TYPE,
					 .qp_num = qpn,
					 .xrcd = xrcd,
					 .qp_type = IBV_QPT_XRC_RECV };

	return ibv_open_qp(xrcd->context, &attr);
}

void xrc_receive(struct ibv_srq *srq, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK_OK(ibv_post_srq_recv(srq, &wr, &bad));
}
