/* The smaller things in the shared state: multicast groups, fault rules, the capture and jobs. */
#include <stdlib.h>

#include "base/random.h"
#include "daemon/internal.h"

static void set_attached(struct multicast_group *group, uint32_t lane, unsigned int qps)
{
	uint64_t *word = &group->lanes[lane / 64], bit = 1ULL << lane % 64, any = 0;

	group->attached[lane] = qps;
	store_release(word, qps ? *word | bit : *word & ~bit);
	for (unsigned int i = 0; i < LANE_WORDS; i++)
		any |= group->lanes[i];
	if (!any)
		memset(&group->gid, 0, sizeof(group->gid));
}

static int open_group(struct call *call, struct multicast_group **result)
{
	struct state *state = call->daemon->state;
	struct multicast_group *group = state->groups;
	int error;

	while (group < state->groups + state->groups_used && !gid_is_zero(&group->gid))
		group++;
	if (group == state->groups + MAX_MULTICAST_GROUPS)
		return because(&call->reply->reason, ENOMEM,
			       "out of multicast groups: %d in use; leave some",
			       MAX_MULTICAST_GROUPS);
	error = daemon_reserve(call->daemon, group, sizeof(*group), &call->reply->reason);
	if (error)
		return error;
	group->device = call->request->device;
	group->gid = call->request->gid;
	store_release(&state->groups_used, max_u64(state->groups_used, group - state->groups + 1));
	*result = group;
	return 0;
}

int serve_join_group(struct call *call)
{
	const struct control_request *request = call->request;
	struct multicast_group *group =
		state_find_group(call->daemon->state, request->device, &request->gid);
	unsigned int attached = 0;
	int error;

	if (!lane_belongs_to(call, request->number) || !gid_is_multicast(&request->gid))
		return -EINVAL;
	if (!group && (error = open_group(call, &group)))
		return error;
	for (uint32_t lane = 0; lane < MAX_LANES; lane++)
		attached += group->attached[lane];
	if (attached == MAX_MULTICAST_QPS)
		return because(&call->reply->reason, ENOMEM,
			       "group %s has %d QPs, the most that one can; detach some",
			       gid_format(&request->gid).text, MAX_MULTICAST_QPS);
	set_attached(group, request->number, group->attached[request->number] + 1);
	return 0;
}

int serve_leave_group(struct call *call)
{
	const struct control_request *request = call->request;
	struct multicast_group *group =
		state_find_group(call->daemon->state, request->device, &request->gid);

	if (!group || !lane_belongs_to(call, request->number) || !group->attached[request->number])
		return -EINVAL;
	set_attached(group, request->number, group->attached[request->number] - 1);
	return 0;
}

static void update_interception(struct state *state)
{
	store_release(&state->intercepting, state->faults[0].id || state->capture.devices);
}

static struct fault_rule *free_rule(struct state *state)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++)
		if (!state->faults[i].id)
			return &state->faults[i];
	return NULL;
}

void faults_install(struct daemon *daemon, const struct fault_rule *rule)
{
	struct state *state = daemon->state;
	struct fault_rule *slot = free_rule(state);

	*slot = *rule;
	if (!rule->seeded)
		slot->seed = random_u64();
	store_release(&slot->id, state->last_fault_id + 1);
	update_interception(state);
	store_release(&state->last_fault_id, slot->id);
}

int serve_add_fault(struct call *call)
{
	struct state *state = call->daemon->state;
	struct fault_rule rule, *slot = free_rule(state);
	int error =
		fault_rule_parse((const char *)call->request->data, &rule, &call->reply->reason);

	if (error)
		return error;
	if (!slot)
		return because(&call->reply->reason, ENOSPC,
			       "there can be at most %d fault rules; run `uroce fault clear`",
			       MAX_FAULT_RULES);
	if (rule.devices >> state->device_count)
		return because(
			&call->reply->reason, ENODEV,
			"the rule names a device that is not there; `uroce status` lists them");
	faults_install(call->daemon, &rule);
	/* Processes strike their own QPs. A whole device fails here, even if it has none. */
	if (rule.kind == FAULT_DEVICE_FATAL && rule.immediate && !rule.qpn &&
	    gid_is_zero(&rule.peer) && fault_spend(slot))
		for_each_device(device, state)
			if (!rule.devices || rule.devices >> device_index(state, device) & 1)
				fetch_add(&device->fatal_count, 1);
	daemon_wake_all(call->daemon);
	return 0;
}

int serve_clear_faults(struct call *call)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++)
		store_release(&call->daemon->state->faults[i].id, 0);
	update_interception(call->daemon->state);
	return 0;
}

/* With no devices, it ends the capture. */
int serve_capture(struct call *call)
{
	struct state *state = call->daemon->state;
	uint32_t lane = call->request->number;

	if (!lane_belongs_to(call, lane))
		return -EINVAL;
	if (state->capture.devices && state->capture.lane != lane)
		return because(&call->reply->reason, EBUSY,
			       "pid %d is capturing already; stop that capture first",
			       state->processes[state->lanes[state->capture.lane].process].pid);
	if (call->request->device)
		state->capture.left_out = 0;
	store_relaxed(&state->capture.lane, lane);
	store_release(&state->capture.devices, call->request->device);
	update_interception(state);
	return 0;
}

void services_forget_lane(struct daemon *daemon, uint32_t lane)
{
	struct state *state = daemon->state;

	for (uint32_t i = 0; i < state->groups_used; i++)
		if (state->groups[i].attached[lane])
			set_attached(&state->groups[i], lane, 0);
	if (state->capture.lane == lane)
		store_release(&state->capture.devices, 0);
	update_interception(state);
}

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
