/* Attaching QPs to multicast groups. These need the process's lock, and take the lane's. */
#pragma once

#include "progress/lane.h"

int multicast_attach(struct lane_qp *qp, const union ibv_gid *gid);
int multicast_detach(struct lane_qp *qp, const union ibv_gid *gid);
/* One of the groups that the QP is attached to, or NULL. */
const union ibv_gid *multicast_any_group(const struct lane_qp *qp);
