/* Each QP's share of what all may have in flight on the wire. */
#pragma once

#include "transport/qp.h"

/* A QP whose peer is silent for this long gives its share back. One that has waited overdraws. */
#define QUIET_TIME (50 * MILLISECOND)

/* Call when the packets in flight have changed. */
void budget_update_charge(struct qp *qp);
/* What is in flight now no longer counts. */
void budget_release(struct qp *qp);
void budget_on_ack(struct qp *qp, uint32_t packets);
void budget_on_timeout(struct qp *qp);
/* Whether the budget is used up once the QP has sent this many packets more. */
bool budget_is_spent(const struct qp *qp, uint32_t packets);
bool budget_allows_overdraft(const struct qp *qp);
