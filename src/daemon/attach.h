/* A process's arrival and departure, across the tables that hold its resources. */
#pragma once

#include "daemon/jobs.h"
#include "daemon/lanes.h"
#include "daemon/port.h"

struct attachments {
	struct state *state;
	struct processes *processes;
	struct lanes *lanes;
	struct port *port;
	struct jobs *jobs;
};

int attach_process(const struct attachments *tables, struct call *call, pid_t pid);
int attach_lane(const struct attachments *tables, struct call *call);
/* `ended` is false when the daemon stops under a running process, which still uses its rings. */
void detach_process(const struct attachments *tables, uint32_t slot, bool ended);
/* Detaches the orphans that have died. Returns whether any has yet to attach itself or a lane. */
bool attach_check_orphans(const struct attachments *tables);
