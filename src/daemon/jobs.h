/* What the processes of a job have counted. */
#pragma once

#include "base/list.h"
#include "daemon/call.h"

/* A client's interest in a job. Zeroed, it watches none. */
struct job_watch {
	struct list node;
	uint64_t job;
	struct counters *totals; /* by device, of the job's processes that have ended */
};

struct jobs {
	const struct state *state;
	struct list watches;
};

void jobs_init(struct jobs *jobs, const struct state *state);
int jobs_serve_watch(struct jobs *jobs, struct job_watch *watch, struct call *call);
int jobs_serve_read(const struct jobs *jobs, const struct job_watch *watch, struct call *call);
/* Adds what a departing process has counted to its job's totals. */
void jobs_collect(struct jobs *jobs, uint32_t process);
void job_watch_end(struct job_watch *watch);
