/* What follows when a program posts work requests. These take the lane's lock. */
#pragma once

#include "progress/lane.h"

/* Returns -EINVAL, and drops the requests, if the QP cannot send yet. */
int doorbell_ring(struct lane_qp *qp);
/* For receives that were posted to a QP in the error state. */
void doorbell_flush_receives(struct lane_qp *qp) COLD;
