/* The commands of /dev/infiniband/rdma_cm, ABI 4. */
#pragma once

#include "mgmt/cm.h"

/*
 * Carries out one write(). GET_EVENT returns -EAGAIN and never waits. `reason` may be set on
 * success too, as a warning.
 */
int cm_command(struct cm *cm, struct cm_channel *channel, const void *command, size_t length,
	       struct cm_reply *reply, struct reason *reason);
