/* Takes frames from a lane's QPs and gives them to its link. Needs the lane's lock. */
#pragma once

#include "progress/lane.h"

/* Gives the QP's requester a turn now, and queues it if that leaves it more to send. */
void lane_run_requester(struct lane *lane, struct lane_qp *qp);
/*
 * One round of sending, and a flush of the link. With `defer_acks`, plain ACKs wait for the next.
 * Returns whether a QP could go on at once.
 */
bool lane_transmit_round(struct lane *lane, bool defer_acks);
void lane_transmit(struct lane *lane);
/* The same, for callers that expect nothing but frames that are written already. */
void lane_flush(struct lane *lane);
/* Sends the QP's responses and the ACKs that are owed, without waiting for the round to end. */
void lane_answer_at_once(struct lane *lane, uint32_t qpn);
