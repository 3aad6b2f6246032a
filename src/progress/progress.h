/* Moves a lane's packets and timers along. Needs the lane's lock. */
#pragma once

#include "progress/lane.h"

/*
 * One round of receiving, timers and sending. `polled` is the CQ that the program is waiting on, or
 * NULL. Returns whether anything happened.
 */
bool lane_progress(struct lane *lane, const struct cq *polled);
/* The same code, for the callers that are not worth a copy of their own. */
bool lane_progress_out_of_line(struct lane *lane);
/* Takes in what has arrived and sends what is owed, as an adapter would have by now. */
void lane_catch_up(struct lane *lane);
/* The program has stopped polling, so packets must wake the thread again. */
void lane_hand_to_thread(struct lane *lane);
