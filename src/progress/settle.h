/* Acts on what a QP wants after a call into the transport. Needs the lane's lock. */
#pragma once

#include "progress/lane.h"

/* Must follow every such call. It sends nothing itself. */
void lane_settle(struct lane *lane, struct lane_qp *qp);
/* The same, if the QP can want nothing but the clock. */
void lane_settle_clock(struct lane *lane, struct lane_qp *qp);
/* Puts the QP's requester in its queue. */
void lane_queue_requester(struct lane *lane, struct lane_qp *qp);
/* Shows the QP's state and attributes to other processes. */
void lane_publish(struct lane_qp *qp);
/* Stops direct copies to the QP until it is next published. Needs no lock. */
void lane_bar_direct_copies(struct lane_qp *qp);
/* Makes the lane's time exact, and starts the ACK timers that waited for that. */
void lane_read_clock(struct lane *lane);
void cq_notify(struct lane_cq *cq);
/* Lands the bytes that hostile timing holds back, so that their ACK is due. */
void lane_land(struct lane *lane, struct lane_qp *qp);
