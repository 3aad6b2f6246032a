/*
 * Header prediction. Most frames within a host are a short SEND or WRITE that arrives in order, or
 * its ACK, and these take a way that tests once for all that is unusual. Needs the lane's lock.
 */
#pragma once

#include "progress/lane.h"

/* Decides whether the QP qualifies. Call whenever its route has been decided. */
void lane_predict_for(struct lane *lane, struct lane_qp *qp);
/*
 * These send the QP's next request, which must exist, or return false if it needs the general way.
 * After the first, the QP must be settled and the link flushed. The second does both.
 */
bool lane_send_predicted(struct lane *lane, struct lane_qp *qp);
bool lane_send_lone_request(struct lane *lane, struct lane_qp *qp);
/*
 * Takes frames from this inlet and the later ones, and answers them. Returns how many, or 0 if it
 * has come to one that needs the general way.
 */
uint32_t lane_receive_predicted(struct lane *lane, struct inlet *inlet);
/* The same, for callers that seldom find just one frame. They must transmit afterwards. */
uint32_t lane_receive_predicted_runs(struct lane *lane, struct inlet *inlet);
