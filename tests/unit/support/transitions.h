#pragma once

#include <infiniband/verbs.h>

/* The attributes that a QP needs to go from RESET, INIT, RTR or RTS to the next state. */
static inline int required_attributes(enum ibv_qp_type type, enum ibv_qp_state from)
{
	static const struct {
		int all, connected, reliable, datagram;
	} masks[IBV_QPS_SQD] = {
		{ IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_ACCESS_FLAGS, 0, IBV_QP_QKEY },
		{ 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, 0 },
		{ IBV_QP_SQ_PSN, 0,
		  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
		  0 },
	};

	return masks[from].all | (type == IBV_QPT_RC ? masks[from].reliable : 0) |
	       (type == IBV_QPT_UD ? masks[from].datagram : masks[from].connected);
}
