/* What makes packets go one by one: fault rules and the capture. */
#include "base/random.h"
#include "daemon/internal.h"
#include "fault/parse.h"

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
	call->daemon->state->settings.fault_count = 0; /* so that `run --fault` is not misled */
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

void capture_forget_lane(struct state *state, uint32_t lane)
{
	if (state->capture.lane == lane)
		store_release(&state->capture.devices, 0);
	update_interception(state);
}
