/* Entering and leaving a lane. Locks nest in this order: the process's, a lane's, any other. */
#pragma once

#include "progress/lane.h"

/* Takes the lock and catches up with the devices and the clock. */
void lane_lock(struct lane *lane);
bool lane_lock_until(struct lane *lane, uint64_t deadline);
/* The same in two steps, for the data path. It reads the clock only if the lane needs that. */
void lane_acquire(struct lane *lane);
bool lane_try_acquire(struct lane *lane);
bool lane_acquire_until(struct lane *lane, uint64_t deadline);
void lane_prepare(struct lane *lane);

void lane_unlock(struct lane *lane);
/* For the program's calls: sends what they have made ready, and tells the thread of the rest. */
void lane_flush_and_unlock(struct lane *lane);
/* Call with the lock once a QP is made or has a new peer, since a rule may be for that peer. */
void lane_follow_qp(struct lane *lane, const struct lane_qp *qp);
