/* How a program's polls drive its lanes. None of these needs a lock. */
#pragma once

#include "progress/lane.h"

/* Before the program looks at a CQ: does the work that could fill it. Returns whether to look. */
bool polling_begin(struct lane_cq *cq);
/* After a look that found completions. */
void polling_end(struct lane_cq *cq);
void polling_arm(struct lane_cq *cq, bool solicited_only);
/* Before the program waits for an event. */
void polling_about_to_block(struct engine *engine);
/* Takes in what has arrived for the lanes of a CQ, whatever it holds. */
void polling_catch_up(struct lane_cq *cq);
