/* Who talks to whom in a cluster, for `uroce top`. */
#pragma once

#include "cli/top_model.h"

/* Call once the QPs' rates are known, and while the source is joined. */
void top_update_cluster(struct top *top);
/* Draws the flows, after a line for each device if asked. Each gets up to a third of the room. */
void top_draw_cluster(const struct top *top, bool with_devices);
