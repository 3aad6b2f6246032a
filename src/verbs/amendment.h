/*
 * Only the provider can allocate the shell of a QP, a CQ or an SRQ, and it refuses what rxe lacks.
 * So our verb asks it for a plain one, and leaves the rest of the request here for the handler of
 * the provider's command, which runs in the same thread.
 */
#pragma once

#include <infiniband/verbs.h>

#include "base/util.h"

struct amendment {
	/* Creating a QP. A target's XRCD stands where the command has the PD. */
	enum ibv_qp_type qp_type;
	bool opens;
	uint32_t qpn;
	/* Changing a QP. */
	const struct ibv_qp_rate_limit_attr *rate_limit;
	/* Creating a CQ. */
	bool has_timestamps;
	const struct ibv_pd *parent_domain;
	/* Creating an SRQ; these are handles. */
	uint32_t xrcd, cq;
};

/* All zero, except during such a call. */
extern THREAD_LOCAL struct amendment amendment;

#define AMENDED(call, ...)                                     \
	({                                                     \
		__typeof__(call) result_;                      \
		amendment = (struct amendment){ __VA_ARGS__ }; \
		result_ = (call);                              \
		amendment = (struct amendment){ 0 };           \
		result_;                                       \
	})
