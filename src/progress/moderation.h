/* CQ moderation: the thread gives the events whose period has run out. */
#pragma once

#include "progress/lane.h"

/*
 * An event waits for `count` completions, or `period` nanoseconds after the first. A count of 0
 * sets no limit, and a period of 0 turns moderation off.
 */
void moderation_set(struct lane_cq *cq, uint32_t count, uint64_t period);
/* Returns when the next event is due. */
uint64_t moderation_expire(struct engine *engine, uint64_t now);
