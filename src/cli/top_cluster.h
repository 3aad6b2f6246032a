/* Who talks to whom in a cluster, for `uroce top`. */
#pragma once

#include "cli/top_model.h"

/* Call once the QPs' rates are known, and while the source is joined. */
void top_update_cluster(struct top *top);
/* Draws the hosts, and then their flows. Each part takes at most a third of the screen. */
void top_draw_cluster(const struct top *top);
