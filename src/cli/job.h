/* A run that waits for its command, since an option or a fault rule has to see it end. */
#pragma once

#include <sys/wait.h>

#include "cli/cli.h"
#include "cli/device_options.h"
#include "cli/session.h"
#include "device/job.h"
#include "report/outcome.h"

struct job {
	struct session *session;
	const struct device_options *options;
	char **command;
	uint64_t id;
	uint32_t observers;	     /* a bit for each that is wanted */
	struct rule_baseline before; /* the command started */
	int status;		     /* as waitpid() gives it, once the command has ended */
	bool rejected;		     /* by an observer that has ended */
	bool broken;		     /* an observer could not do its work */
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

/* How `uroce run` ends, as waitpid() would give it. */
static inline int job_final_status(const struct job *job)
{
	if (job->status || !(job->rejected || job->broken))
		return job->status;
	return W_EXITCODE(job->rejected ? EXIT_REJECTED : EXIT_RUN_FAILED, 0);
}
