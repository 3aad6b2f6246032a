/*
 * Header prediction. Most frames within a host are a short SEND or WRITE that arrives in order, or
 * its ACK, and these take a way that tests once for all that is unusual. Needs the lane's lock.
 */
#pragma once

#include "progress/lane.h"

/* Decides whether the QP qualifies. Call whenever its route has been decided. */
void lane_predict_for(struct lane *lane, struct lane_qp *qp);
/* Sends the QP's next request. Returns false if there is none, or it needs the general way. */
bool lane_send_predicted(struct lane *lane, struct lane_qp *qp);
/*
 * Takes frames from this inlet and the later ones, and adds them to the lane's `last_pass`. Returns
 * false if it has met one that needs the general way. The link must be flushed afterwards.
 */
bool lane_receive_predicted(struct lane *lane, struct inlet *inlet);
