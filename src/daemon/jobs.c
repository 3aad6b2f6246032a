/* What the processes of one `uroce run --stats` have counted. */
#include <stdlib.h>

#include "daemon/internal.h"

int serve_watch_job(struct call *call)
{
	struct client *client = call->client;

	if (client->job || !call->request->job)
		return -EINVAL;
	client->job_totals =
		aligned_alloc(_Alignof(struct counters), MAX_DEVICES * sizeof(struct counters));
	if (!client->job_totals)
		return -ENOMEM;
	memset(client->job_totals, 0, MAX_DEVICES * sizeof(struct counters));
	client->job = call->request->job;
	return 0;
}

static void add_process(const struct state *state, unsigned int device, uint32_t process,
			struct counters *totals)
{
	struct snapshot snapshot = { .counters = *totals };

	state_add_process(state, device, process, &snapshot);
	*totals = snapshot.counters;
}

void jobs_collect(struct daemon *daemon, uint32_t process)
{
	const struct state *state = daemon->state;

	list_for_each(client, &daemon->clients, struct client, node)
		for (unsigned int i = 0;
		     client->job && client->job == state->processes[process].job &&
		     i < state->device_count;
		     i++)
			add_process(state, i, process, &client->job_totals[i]);
}

int serve_read_job(struct call *call)
{
	const struct state *state = call->daemon->state;
	unsigned int device = call->request->device;
	struct counters totals;

	if (!call->client->job || device >= state->device_count)
		return -EINVAL;
	totals = call->client->job_totals[device];
	for (uint32_t process = 0; process < state->processes_used; process++)
		if (state->processes[process].live &&
		    state->processes[process].job == call->client->job)
			add_process(state, device, process, &totals);
	memcpy(call->reply->data, &totals, sizeof(totals));
	call->reply->length = sizeof(totals);
	return 0;
}
