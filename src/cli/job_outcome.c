#include "cli/job_outcome.h"

#include "report/from_state.h"

int job_read_counters(const struct job *job, unsigned int device, struct counters *counters,
		      struct reason *reason)
{
	struct control_request request = { .op = CONTROL_READ_JOB, .device = device };
	struct control_reply reply;
	int error = session_call(job->session, &request, &reply);

	if (error && load_acquire(&job->session->state->removed))
		because(reason, -error,
			"`uroce down` removed the devices, and their counters, before the command ended; leave that to `uroce run`");
	else if (error)
		*reason = reply.reason;
	else
		memcpy(counters, reply.data, sizeof(*counters));
	return error;
}

struct outcome job_outcome(const struct job *job)
{
	return (struct outcome){ .state = job->session->state,
				 .host = job->session->host,
				 .job = job->id,
				 .since = &job->before };
}

/* A job's gauges are what its processes still hold. Only a device keeps high-water marks. */
static void read_gauges(const struct job *job, unsigned int device, struct snapshot *snapshot)
{
	const struct state *state = job->session->state;

	for_each_process(process, state)
		if (job_contains(job->id, process->job) &&
		    process->host == state->devices[device].host)
			state_add_process(state, device, process - state->processes, snapshot);
	for (unsigned int i = 0; i < RESOURCES; i++)
		snapshot->high_water[i] = load_relaxed(&state->devices[device].usage.high_water[i]);
}

int job_read_outcome(const struct job *job, struct outcome *outcome, struct report *report,
		     struct reason *reason)
{
	static const struct counters nothing;
	const struct session *session = job->session;
	struct control_reply reply;

	*outcome = job_outcome(job);
	session_call(job->session, &(struct control_request){ .op = CONTROL_SYNC }, &reply);
	for_each_device(device, session->state) {
		unsigned int index = device_index(session->state, device);
		struct snapshot snapshot = { 0 };
		int error;

		read_gauges(job, index, &snapshot);
		error = job_read_counters(job, index, &snapshot.counters, reason);
		if (error)
			return error;
		if (session->host != NO_HOST && session->host != device->host &&
		    !memcmp(snapshot.counters.cells, nothing.cells, sizeof(nothing.cells)))
			continue;
		outcome_add(outcome, &snapshot);
		if (report)
			report_add_cells(report, device->label, snapshot.counters.cells);
	}
	return 0;
}
