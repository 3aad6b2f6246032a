/* What the two QPs of a pair within a host have been told about their connection. */
#pragma once

#include "progress/lane.h"

struct qp_terms {
	uint32_t qpn, mtu;
	uint32_t sq_psn, rq_psn;
	uint8_t state, max_rd_atomic, max_dest_rd_atomic;
};

/*
 * Returns false unless the two are connected to each other. The PSNs are the first ones, but for
 * the peer's rq_psn, which is the one that it expects now.
 */
bool terms_of_pair(struct lane_qp *qp, struct qp_terms *own, struct qp_terms *peer);
