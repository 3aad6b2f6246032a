/* The files from which nldev reads objects. The caller keeps each mapped until it sets NULL. */
#pragma once

#include "nldev/nldev.h"

static inline void nldev_set_process(struct nldev *nldev, uint32_t slot, struct process_file *file)
{
	nldev->processes[slot] = file;
}

static inline void nldev_set_lane(struct nldev *nldev, uint32_t lane, struct lane_header *header)
{
	nldev->lanes[lane] = header;
}
