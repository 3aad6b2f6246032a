#include "daemon/jobs.h"

#include <stdlib.h>

#include "device/job.h"

void jobs_init(struct jobs *jobs, const struct state *state)
{
	jobs->state = state;
	list_init(&jobs->watches);
}

int jobs_serve_watch(struct jobs *jobs, struct job_watch *watch, struct call *call)
{
	size_t size = jobs->state->device_count * sizeof(struct counters);

	if (watch->job || !call->request->job)
		return -EINVAL;
	watch->totals = aligned_alloc(_Alignof(struct counters), size);
	if (!watch->totals)
		return -ENOMEM;
	memset(watch->totals, 0, size);
	watch->job = call->request->job;
	list_append(&jobs->watches, &watch->node);
	return 0;
}

static void add_process(const struct state *state, unsigned int device, uint32_t process,
			struct counters *totals)
{
	struct snapshot snapshot = { .counters = *totals };

	state_add_process(state, device, process, &snapshot);
	*totals = snapshot.counters;
}

void job_watch_end(struct job_watch *watch)
{
	list_remove(&watch->node);
	free(watch->totals);
}

void jobs_collect(struct jobs *jobs, uint32_t process)
{
	const struct state *state = jobs->state;

	list_for_each(watch, &jobs->watches, struct job_watch, node) {
		if (!job_contains(watch->job, state->processes[process].job))
			continue;
		for (unsigned int i = 0; i < state->device_count; i++)
			add_process(state, i, process, &watch->totals[i]);
	}
}

int jobs_serve_read(const struct jobs *jobs, const struct job_watch *watch, struct call *call)
{
	const struct state *state = jobs->state;
	unsigned int device = call->request->device;
	struct counters totals;

	if (!watch->job || device >= state->device_count)
		return -EINVAL;
	totals = watch->totals[device];
	for (uint32_t process = 0; process < state->processes_used; process++)
		if (state->processes[process].live &&
		    job_contains(watch->job, state->processes[process].job))
			add_process(state, device, process, &totals);
	memcpy(call->reply->data, &totals, sizeof(totals));
	call->reply->length = sizeof(totals);
	return 0;
}
