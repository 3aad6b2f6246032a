/* The rule `arm-race`: a completion slips in just before a CQ is armed, and raises no event. */
#pragma once

#include "progress/lane.h"

/* Call before arming, while there are rules. It may take as long as a rule's hold. */
void arm_race_offer(struct lane_cq *cq) COLD;
