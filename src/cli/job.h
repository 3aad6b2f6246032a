/* A run that waits for its command, since an option or a fault rule has to see it end. */
#pragma once

#include "cli/device_options.h"
#include "cli/session.h"
#include "device/job.h"

struct job {
	struct session *session;
	const struct device_options *options;
	char **command;
	uint64_t id;
	uint32_t observers; /* a bit for each that is wanted */
	const struct fault_rule
		*rules_before; /* a copy of the table, from before the command started */
	int status;	       /* as waitpid() gives it, once the command has ended */
	bool rejected;	       /* by an observer that has ended */
};

/* What one option does in a job. All but `wanted` may be NULL. */
struct job_observer {
	bool (*wanted)(const struct job *job);
	/* Before the command starts. It may set variables for the command. */
	int (*begin)(struct job *job, struct reason *reason);
	/* Every 20 ms while the command runs, and once after. Standard output is closed by then. */
	void (*tick)(struct job *job);
	/* Returns false to turn the command's success into EXIT_REJECTED. */
	bool (*end)(struct job *job);
};

/* Returns whether any observer is wanted. The job needs its first three fields. */
bool job_choose_observers(struct job *job);
/* Has a descendant call `exec`, and exits as the command does. Returns only if it cannot start. */
int job_run(struct job *job, int (*exec)(char **command), struct reason *reason);
/* What the job's processes have counted on a device. */
int job_read_counters(const struct job *job, unsigned int device, struct counters *counters,
		      struct reason *reason);
