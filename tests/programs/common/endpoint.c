#include "endpoint.h"

#include <stdlib.h>

#include "check.h"

struct endpoint_options endpoint_defaults(enum ibv_qp_type type)
{
	return (struct endpoint_options){
		.type = type,
		.depth = 64,
		.max_inline = ENDPOINT_MAX_INLINE,
		.access = ACCESS_REMOTE,
		.psn = 0x123456,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 12,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
	};
}

static uint64_t send_operations(enum ibv_qp_type type)
{
	uint64_t ud = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	uint64_t uc = ud | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	uint64_t rc = uc | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
		      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE |
		      IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_LOCAL_INV |
		      IBV_QP_EX_WITH_BIND_MW;

	return type == IBV_QPT_RC ? rc : type == IBV_QPT_UC ? uc : ud;
}

static struct ibv_qp *create_qp(const struct endpoint *endpoint)
{
	const struct endpoint_options *options = &endpoint->options;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = endpoint->send_cq,
		.recv_cq = endpoint->recv_cq,
		.srq = options->srq,
		.cap = { options->depth, options->depth, ENDPOINT_MAX_SGE, ENDPOINT_MAX_SGE,
			 options->max_inline },
		.qp_type = options->type,
		.sq_sig_all = options->signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = endpoint->adapter->pd,
	};

	if (options->extended) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = send_operations(options->type);
	}
	return NOT_NULL(ibv_create_qp_ex(endpoint->adapter->context, &attr));
}

static struct ibv_cq *given_or_new(const struct endpoint *endpoint, struct ibv_cq *given)
{
	if (given)
		return given;
	return NOT_NULL(ibv_create_cq(endpoint->adapter->context, 2 * endpoint->options.depth, NULL,
				      NULL, 0));
}

struct endpoint *endpoint_create(struct adapter *adapter, struct endpoint_options options)
{
	struct endpoint *endpoint = NOT_NULL(calloc(1, sizeof(*endpoint)));

	endpoint->adapter = adapter;
	endpoint->options = options;
	endpoint->send_cq = given_or_new(endpoint, options.send_cq);
	endpoint->recv_cq = given_or_new(endpoint, options.recv_cq);
	endpoint->qp = create_qp(endpoint);
	return endpoint;
}

void endpoint_destroy(struct endpoint *endpoint)
{
	CHECK_OK(ibv_destroy_qp(endpoint->qp));
	if (endpoint->ah)
		CHECK_OK(ibv_destroy_ah(endpoint->ah));
	if (!endpoint->options.send_cq)
		CHECK_OK(ibv_destroy_cq(endpoint->send_cq));
	if (!endpoint->options.recv_cq)
		CHECK_OK(ibv_destroy_cq(endpoint->recv_cq));
	free(endpoint);
}

struct endpoint_address endpoint_address(const struct endpoint *endpoint)
{
	return (struct endpoint_address){ endpoint->adapter->gid, endpoint->qp->qp_num,
					  endpoint->options.psn };
}

static struct ibv_ah_attr route_to_peer(const struct endpoint *endpoint)
{
	struct ibv_ah_attr route = adapter_route(endpoint->adapter, endpoint->peer.gid);

	route.grh.flow_label = endpoint->options.flow_label;
	return route;
}

static int required_attributes(enum ibv_qp_type type, enum ibv_qp_state state)
{
	int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	int requester =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		return (type != IBV_QPT_UD ? path : 0) | (type == IBV_QPT_RC ? responder : 0);
	case IBV_QPS_RTS:
		return IBV_QP_SQ_PSN | (type == IBV_QPT_RC ? requester : 0);
	default:
		return 0;
	}
}

int endpoint_transition(const struct endpoint *endpoint, enum ibv_qp_state state,
			struct ibv_qp_attr *attr)
{
	const struct endpoint_options *options = &endpoint->options;

	*attr = (struct ibv_qp_attr){
		.qp_state = state,
		.port_num = ADAPTER_PORT,
		.qkey = ENDPOINT_QKEY,
		.qp_access_flags = options->access,
		.ah_attr = route_to_peer(endpoint),
		.path_mtu = endpoint->adapter->mtu,
		.dest_qp_num = endpoint->peer.qpn,
		.rq_psn = endpoint->peer.psn,
		.sq_psn = options->psn,
		.max_dest_rd_atomic = options->max_dest_rd_atomic,
		.max_rd_atomic = options->max_rd_atomic,
		.min_rnr_timer = options->min_rnr_timer,
		.timeout = options->timeout,
		.retry_cnt = options->retry_cnt,
		.rnr_retry = options->rnr_retry,
	};
	return IBV_QP_STATE | required_attributes(options->type, state);
}

void endpoint_move(struct endpoint *endpoint, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(endpoint, state, &attr);

	CHECK_OK(ibv_modify_qp(endpoint->qp, &attr, mask));
}

void endpoint_connect(struct endpoint *endpoint, struct endpoint_address peer)
{
	endpoint->peer = peer;
	endpoint_move(endpoint, IBV_QPS_INIT);
	endpoint_move(endpoint, IBV_QPS_RTR);
	endpoint_move(endpoint, IBV_QPS_RTS);
	if (endpoint->options.type == IBV_QPT_UD) {
		struct ibv_ah_attr route = route_to_peer(endpoint);

		if (endpoint->ah)
			CHECK_OK(ibv_destroy_ah(endpoint->ah));
		endpoint->ah = NOT_NULL(ibv_create_ah(endpoint->adapter->pd, &route));
	}
}

enum ibv_qp_state endpoint_state(const struct endpoint *endpoint)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(endpoint->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}
