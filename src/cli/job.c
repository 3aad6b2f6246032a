#include "cli/job.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/check.h"
#include "cli/cli.h"
#include "cli/replay.h"
#include "cli/signals.h"
#include "cli/stats.h"
#include "cli/supervise.h"
#include "cli/trace.h"
#include "cli/verdict.h"

/* They begin and end in this order. */
static const struct job_observer *const observers[] = {
	&trace_observer,
	&stats_observer,
	&check_observer,
	&expect_observer,
	/* These two tell how the run ends, so they come after all that can change it. */
	&replay_observer,
	&report_observer,
};

#define for_each_observer(observer, job)                               \
	for (const struct job_observer *const *observer = observers;   \
	     observer < observers + ARRAY_SIZE(observers); observer++) \
		if ((job)->observers >> (observer - observers) & 1)

bool job_choose_observers(struct job *job)
{
	for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
		job->observers |= (uint32_t)observers[i]->wanted(job) << i;
	return job->observers;
}

static int announce(struct job *job, struct reason *reason)
{
	struct control_request watch = { .op = CONTROL_WATCH_JOB };
	const char *inherited = getenv("UROCE_JOB");
	struct control_reply reply;
	uint64_t parent = 0;
	char text[24];
	int error;

	if (inherited)
		text_to_integer(inherited, UINT64_MAX, &parent);
	watch.job = job->id = job_id(parent, fetch_add(&job->session->state->jobs_started, 1));
	error = session_call(job->session, &watch, &reply);
	if (error) {
		*reason = reply.reason;
		return error;
	}
	snprintf(text, sizeof(text), "%llu", (unsigned long long)job->id);
	return setenv("UROCE_JOB", text, true) ? because(reason, ENOMEM, "out of memory") : 0;
}

static void tick(void *context)
{
	struct job *job = context;

	for_each_observer(observer, job)
		if ((*observer)->tick)
			(*observer)->tick(job);
}

int job_run(struct job *job, int (*exec)(char **command), struct reason *reason)
{
	int error = announce(job, reason);

	rule_baseline_take(&job->before, job->session->state);
	for_each_observer(observer, job)
		if (!error && (*observer)->begin)
			error = (*observer)->begin(job, reason);
	if (error)
		return error;
	job->status = supervise(job->command, exec, &(struct ticker){ tick, job }, reason);
	if (job->status < 0)
		return job->status;
	tick(job);
	for_each_observer(observer, job)
		if ((*observer)->end && !(*observer)->end(job))
			job->rejected = true;
	exit_like(job_final_status(job));
}
