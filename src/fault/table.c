#include "fault/table.h"

#include "base/random.h"
#include "fault/match.h"

/* Slots fill from the first and are cleared together, so the first tells if there is any rule. */
void fault_table_update_interception(struct state *state)
{
	store_release(&state->intercepting, state->faults[0].id || state->capture.devices);
	state_withdraw_routes(state);
}

static struct fault_rule *find_free_slot(struct state *state)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++)
		if (!state->faults[i].id)
			return &state->faults[i];
	return NULL;
}

/* Processes apply a rule to their own QPs. A whole device must fail even if it has no QP. */
static void fail_whole_devices(struct state *state, struct fault_rule *rule)
{
	if (rule->kind != FAULT_DEVICE_FATAL || !rule->immediate || rule->qpn ||
	    !gid_is_zero(&rule->peer) || !fault_spend(rule))
		return;
	for_each_device(device, state)
		if (!rule->devices || rule->devices >> device_index(state, device) & 1)
			fetch_add(&device->fatal_count, 1);
}

static void install(struct state *state, struct fault_rule *slot, const struct fault_rule *rule)
{
	*slot = *rule;
	if (!rule->seeded)
		slot->seed = random_u64();
	store_release(&slot->id, state->last_fault_id + 1);
	fault_table_update_interception(state);
	store_release(&state->last_fault_id, slot->id);
}

int fault_table_load(struct state *state, struct reason *reason)
{
	for (uint32_t i = 0; i < state->settings.fault_count; i++) {
		const struct fault_rule *rule = &state->settings.faults[i];

		if (rule->devices >> state->device_count)
			return because(
				reason, ENODEV,
				"the rule %s names a device that is not there; leave device= out",
				rule->text);
		install(state, &state->faults[i], rule);
	}
	return 0;
}

int fault_table_add(struct state *state, const struct fault_rule *rule, struct reason *reason)
{
	struct fault_rule *slot = find_free_slot(state);

	if (!slot)
		return because(reason, ENOSPC,
			       "there can be at most %d fault rules; run `uroce fault clear`",
			       MAX_FAULT_RULES);
	if (rule->devices >> state->device_count)
		return because(
			reason, ENODEV,
			"the rule names a device that is not there; `uroce status` lists them");
	install(state, slot, rule);
	fail_whole_devices(state, slot);
	return 0;
}

void fault_table_clear(struct state *state)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++)
		store_release(&state->faults[i].id, 0);
	/* `uroce run --fault` compares its rules with these, to see whether they are in force. */
	state->settings.fault_count = 0;
	store_release(&state->faults_cleared, state->faults_cleared + 1);
	fault_table_update_interception(state);
}
