#include "report/from_state.h"

#include "report/array.h"
#include "report/inventory.h"

static void add_snapshot(struct reading *reading, const struct snapshot *snapshot, bool whole)
{
	for (unsigned int i = 0; i < counter_name_count; i++) {
		struct counter_name entry = counter_name_at(i);

		/* Only the device keeps high-water marks. */
		if (whole || entry.info->kind != KIND_WATERMARK)
			reading_add(reading, entry.name, snapshot_value(snapshot, entry.info));
	}
}

static struct reading *add_labelled(struct report *report, const char *label)
{
	struct reading *reading = report_add(report, label);
	const char *colon = strchr(reading->name, ':');

	if (colon)
		copy_string(reading->host, min_u64(colon - reading->name + 1, HOST_NAME_SIZE),
			    reading->name);
	return reading;
}

static struct reading *add_port(struct report *report, const struct device *device,
				const struct snapshot *snapshot, bool whole)
{
	struct reading *reading = add_labelled(report, device->label);

	add_snapshot(reading, snapshot, whole);
	reading->condition = load_relaxed(&device->active) ? PORT_ACTIVE : PORT_INACTIVE;
	reading->failovers = snapshot->counters.cells[COUNTER_FAILOVERS];
	reading->member_count = min_u64(device->member_count, MAX_MEMBERS);
	for (unsigned int i = 0; i < reading->member_count; i++) {
		struct member_reading *member = &reading->members[i];

		copy_name(member->name, device->members[i].name);
		member->up = load_relaxed(&device->members[i].live);
		memcpy(member->cells, &snapshot->counters.cells[member_counter(i, 0)],
		       sizeof(member->cells));
	}
	return reading;
}

/* A cleared rule stays in its slot until another takes it, and still accounts for what it did. */
void reading_add_fired_rules(struct reading *reading, const struct state *state,
			     unsigned int device, const struct fault_rule *before)
{
	for (unsigned int i = 0; i < MAX_FAULT_RULES && state->faults[i].kind; i++) {
		const struct fault_rule *rule = &state->faults[i];
		struct fired_rule copy = { .cleared = !load_acquire(&rule->id),
					   .kind = rule->kind,
					   .value = rule->value,
					   .fired = fault_fired_since(rule,
								      before ? &before[i] : NULL) };

		if (!copy.fired || (rule->devices && !(rule->devices >> device & 1)))
			continue;
		copy_name(copy.text, rule->text);
		*array_push(reading->rules, reading->rule_count) = copy;
	}
}

void report_add_device(struct report *report, const struct state *state, unsigned int device)
{
	const struct usage *usage = &state->devices[device].usage;
	struct snapshot snapshot;
	struct reading *reading;

	state_snapshot(state, device, &snapshot);
	reading = add_port(report, &state->devices[device], &snapshot, true);
	reading_add_fired_rules(reading, state, device, NULL);
	reading->is_off = load_relaxed(&state->hosts[state->devices[device].host].off);
	reading->is_unplugged = load_relaxed(&state->devices[device].unplugged);
	reading->has_limits = true;
	for (unsigned int i = 0; i < LIMITED_RESOURCES; i++) {
		reading->limits[i] = usage->limit[i];
		reading->refusals[i] = load_relaxed(&usage->refusals[i]);
	}
}

int report_add_process(struct report *report, const struct state *state, int32_t pid)
{
	for_each_device(device, state) {
		struct snapshot snapshot = { 0 };
		bool found = false;

		for_each_process(process, state) {
			if (process->pid != pid || process->host != device->host)
				continue;
			state_add_process(state, device_index(state, device),
					  process - state->processes, &snapshot);
			found = true;
		}
		if (found)
			add_port(report, device, &snapshot, false);
	}
	report->pid = pid;
	return report->count ? 0 : -ESRCH;
}

struct reading *report_add_cells(struct report *report, const char *label,
				 const uint64_t cells[NAMED_COUNTERS])
{
	struct reading *reading = add_labelled(report, label);

	for (unsigned int i = 0; i < counter_name_count; i++) {
		struct counter_name entry = counter_name_at(i);

		if (!counter_is_gauge(entry.info))
			reading_add(reading, entry.name, load_relaxed(&cells[entry.info->cell]));
	}
	return reading;
}
