/* A QP's way into the error state. */
#pragma once

#include "transport/qp.h"

/* Both flush the QP's two queues. */
void qp_fail(struct qp *qp) COLD;
void qp_fail_with_event(struct qp *qp, enum ibv_event_type type) COLD;
