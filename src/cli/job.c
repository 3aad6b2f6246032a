#include "cli/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/check.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/stats.h"
#include "cli/supervise.h"

/* They begin and end in this order. */
static const struct job_observer *const observers[] = {
	&stats_observer,
	&check_observer,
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
	static struct fault_rule rules_before[MAX_FAULT_RULES];
	int error = announce(job, reason);

	job->rules_before = memcpy(rules_before, job->session->state->faults, sizeof(rules_before));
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
	exit_like(!job->status && job->rejected ? W_EXITCODE(EXIT_REJECTED, 0) : job->status);
}

int job_read_counters(const struct job *job, unsigned int device, struct counters *counters,
		      struct reason *reason)
{
	struct control_request request = { .op = CONTROL_READ_JOB, .device = device };
	struct control_reply reply;
	int error = session_call(job->session, &request, &reply);

	if (error)
		*reason = reply.reason;
	else
		memcpy(counters, reply.data, sizeof(*counters));
	return error;
}
