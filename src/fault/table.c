#include "fault/table.h"

#include "base/clock.h"
#include "base/random.h"
#include "fault/match.h"
#include "fault/scope.h"

void fault_table_update_interception(struct state *state)
{
	store_release(&state->intercepting,
		      fault_rules_in_force(state->faults) || state->capture.devices);
	state_withdraw_routes(state);
}

/* Slots go round, so that a rule which has ended stays in reports for as long as it can. */
static struct fault_rule *find_free_slot(struct state *state)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++) {
		struct fault_rule *slot =
			&state->faults[(state->next_fault_slot + i) % MAX_FAULT_RULES];

		if (!slot->id)
			return slot;
	}
	return NULL;
}

/* Processes apply a rule to their own QPs. A whole device must fail even if it has no QP. */
static void fail_whole_devices(struct state *state, struct fault_rule *rule)
{
	if (rule->kind != FAULT_DEVICE_FATAL || !rule->immediate || rule->qpn ||
	    !gid_is_zero(&rule->peer) || rule->peer_hosts || !fault_spend(rule, 0))
		return;
	for_each_device(device, state)
		if (!rule->devices || rule->devices >> device_index(state, device) & 1)
			fetch_add(&device->fatal_count, 1);
}

/* The first of the devices' seeds that no rule of its kind has, so other rules move no fault. */
static uint64_t choose_seed(const struct state *state, enum fault_kind kind)
{
	for (uint64_t seed = mix_bits(state->settings.seed);; seed++) {
		bool taken = false;

		for_each_fault_rule(rule, state->faults)
			taken |= rule->kind == kind && rule->seed == seed;
		if (!taken)
			return seed;
	}
}

static void install(struct state *state, struct fault_rule *slot, const struct fault_rule *rule)
{
	uint32_t id = state->last_fault_id + 1;

	fetch_add(&state->former_firings, exchange(&slot->fired, 0));
	*slot = *rule;
	slot->given_id = id;
	slot->ends_at = rule->duration ? clock_now() + rule->duration : NEVER;
	if (!rule->seeded)
		slot->seed = choose_seed(state, rule->kind);
	state->next_fault_slot = slot - state->faults + 1;
	store_release(&slot->id, id);
	fault_table_update_interception(state);
	store_release(&state->last_fault_id, slot->id);
}

int fault_table_load(struct state *state, struct reason *reason)
{
	if (!state->settings.seeded)
		state->settings.seed = (uint32_t)random_u64();
	for (uint32_t i = 0; i < state->settings.fault_count; i++) {
		struct fault_rule rule = state->settings.faults[i];
		int error = fault_rule_resolve(state, &rule, reason);

		if (error)
			return error;
		install(state, &state->faults[i], &rule);
		state->faults[i].from_settings = true;
	}
	return 0;
}

int fault_table_add(struct state *state, const struct fault_rule *rule, struct reason *reason)
{
	struct fault_rule *slot = find_free_slot(state), resolved = *rule;
	int error;

	if (!slot)
		return because(
			reason, ENOSPC,
			"there can be at most %d fault rules; run `uroce fault remove` or `clear`",
			MAX_FAULT_RULES);
	error = fault_rule_resolve(state, &resolved, reason);
	if (error)
		return error;
	install(state, slot, &resolved);
	fail_whole_devices(state, slot);
	return 0;
}

static void announce_ending(struct state *state)
{
	store_release(&state->faults_cleared, state->faults_cleared + 1);
	fault_table_update_interception(state);
}

/* `uroce run --fault` compares its rules with the settings, to see whether they are in force. */
static void remove_from_settings(struct settings *settings, const struct fault_rule *rule)
{
	for (uint32_t i = 0; i < settings->fault_count; i++) {
		if (strcmp(settings->faults[i].text, rule->text) != 0)
			continue;
		memmove(&settings->faults[i], &settings->faults[i + 1],
			(--settings->fault_count - i) * sizeof(*rule));
		return;
	}
}

int fault_table_remove(struct state *state, uint32_t id, struct reason *reason)
{
	for_each_fault_rule(rule, state->faults) {
		if (rule->id != id)
			continue;
		store_release(&rule->id, 0);
		if (rule->from_settings)
			remove_from_settings(&state->settings, rule);
		announce_ending(state);
		return 0;
	}
	return because(reason, ENOENT, "%s %u%s; `uroce fault list` shows those in force",
		       id && id <= state->last_fault_id ? "rule" : "there is no rule", id,
		       id && id <= state->last_fault_id ? " has ended already" : "");
}

void fault_table_clear(struct state *state)
{
	for_each_fault_rule(rule, state->faults)
		store_release(&rule->id, 0);
	state->settings.fault_count = 0;
	announce_ending(state);
}

bool fault_table_expire(struct state *state, uint64_t now)
{
	if (fault_table_deadline(state) > now)
		return false;
	for_each_fault_rule(rule, state->faults)
		if (rule->ends_at <= now)
			store_release(&rule->id, 0);
	announce_ending(state);
	return true;
}

uint64_t fault_table_deadline(const struct state *state)
{
	uint64_t deadline = NEVER;

	for_each_fault_rule(rule, state->faults)
		deadline = min_u64(deadline, rule->ends_at);
	return deadline;
}
