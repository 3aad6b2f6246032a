/* The checker's layer: it hands each post, poll and arming to the checks that it concerns. */
#pragma once

#include "check/layer.h"
#include "check/watch.h"

extern const struct layer checker_layer;

/* The QP has failed, or is reset or destroyed. It needs the watch's lock. */
void data_path_forget(struct qp_watch *watch);
