/* The QP state machine, and the attributes that each transition takes. */
#pragma once

#include "transport/qp.h"

/* Checks a transition and its attributes, as far as the transport knows them. Returns -EINVAL. */
int qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
		    enum ibv_mtu port_mtu);
/* Applies what qp_check_modify() allowed. The caller sets `path` and `responses` first. */
void qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask);
void qp_query(const struct qp *qp, struct ibv_qp_attr *attr);
