/* What a reliable requester has in flight: its timers, and going back after a loss. */
#pragma once

#include "transport/qp.h"

/* For the caller. */
/* Serves WANT_CLOCK. */
void recovery_start_ack_timer(struct qp *qp);
/* The QP has requests, but waits behind others for the shared budget. */
void recovery_on_waiting(struct qp *qp);
/* Whether qp_expire() would now spend a retry, and a way to spare it by waiting once more. */
bool recovery_is_timing_out(const struct qp *qp);
void recovery_extend_timeout(struct qp *qp);
/* What is in flight may have been lost with a bond's member. Sends it again, for no retry. */
void recovery_on_failover(struct qp *qp);
/* The fault rules are gone, and must no longer slow the QP. */
void recovery_resume(struct qp *qp);

/* For the transport. */
void recovery_ensure_ack_timer(struct qp *qp);
void recovery_on_send(struct qp *qp, const struct packet *frame, uint32_t end_psn);
void recovery_on_progress(struct qp *qp, uint32_t unacked_psn);
/* Goes back after a sequence NAK or an implied one, if a retry is left. */
void recovery_on_gap(struct qp *qp, enum counter counter) COLD;
void recovery_on_rnr(struct qp *qp, uint8_t timer) COLD;
void recovery_expire(struct qp *qp);
