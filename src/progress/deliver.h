/* Hands the frames that the link has admitted to their QPs. Needs the lane's lock. */
#pragma once

#include "progress/lane.h"

/* A multicast group, and those of the lane's QPs that are attached to it. */
struct group {
	struct list node;
	union ibv_gid gid;
	unsigned int device;
	int socket; /* negative without a wire */
	uint32_t count;
	struct lane_qp *qps[MAX_MULTICAST_QPS];
};

void lane_deliver(struct lane *lane, const struct transit *transit);
/* The same code, for the callers that are not worth a copy of their own. */
void lane_deliver_out_of_line(struct lane *lane, const struct transit *transit);
struct group *lane_find_group(struct lane *lane, unsigned int device, const union ibv_gid *gid);
