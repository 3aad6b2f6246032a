/* The receive request that a QP is filling: taking it and completing it. */
#pragma once

#include "transport/qp.h"

/* Returns false if none is posted. */
bool receive_take(struct qp *qp);
/* Returns false if the CQ has failed. */
bool receive_complete(struct qp *qp, struct completion *completion, bool solicited);
void receive_fail(struct qp *qp, enum ibv_wc_status status) COLD;
/* Completes the receives of a QP in the error state. */
void receives_flush(struct qp *qp) COLD;
