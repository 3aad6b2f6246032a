/* Where fault rules act on messages. Call the first three only while there are rules. */
#pragma once

#include "transport/refusal.h"
#include "transport/wqe.h"

/* Once for each request, before it is sent. */
void faults_offer_request(struct qp *qp, struct send_wqe *wqe, const union ibv_gid *peer) COLD;
/* These return whether a fault has dealt with the packet. */
bool faults_offer_incoming(struct qp *qp, const struct packet *packet,
			   const struct flow *flow) COLD;
bool faults_offer_response(struct qp *qp, uint32_t psn) COLD;

/* As wqe_fail_oldest(), but if a rule may be to blame, the advice names that instead. */
void faults_fail_oldest(struct qp *qp, enum ibv_wc_status status, struct failure failure) COLD;

/*
 * Applies one of FATAL_FAULTS. `receiving` says which of the QP's CQs a CQ fault strikes. The rule
 * may be NULL for a device that has failed.
 */
void faults_strike(struct qp *qp, enum fault_kind kind, const struct fault_rule *rule,
		   bool receiving) COLD;
