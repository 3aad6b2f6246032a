#include "report/outcome.h"

#include "device/job.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/to_json.h"

void rule_baseline_take(struct rule_baseline *baseline, const struct state *state)
{
	memcpy(baseline->rules, state->faults, sizeof(baseline->rules));
	baseline->former_firings = load_relaxed(&state->former_firings);
}

void outcome_add(struct outcome *outcome, const struct snapshot *snapshot)
{
	struct snapshot *total = &outcome->total;

	for (unsigned int i = 0; i < COUNTER_CELLS; i++)
		total->counters.cells[i] += snapshot->counters.cells[i];
	for (unsigned int i = 0; i < RESOURCES; i++) {
		total->current[i] += snapshot->current[i];
		total->high_water[i] += snapshot->high_water[i];
	}
}

static void add_device(struct outcome *outcome, const struct device *device)
{
	struct snapshot snapshot;

	state_snapshot(outcome->state, device_index(outcome->state, device), &snapshot);
	outcome_add(outcome, &snapshot);
}

void outcome_add_devices(struct outcome *outcome)
{
	for_each_host_device(device, outcome->state, outcome->host)
		add_device(outcome, device);
}

void outcome_add_reported(struct outcome *outcome, const struct report *report)
{
	for_each_device(device, outcome->state)
		if (report_find(report, device->label))
			add_device(outcome, device);
}

static bool is_for_host(const struct outcome *outcome, const struct fault_rule *rule)
{
	for_each_host_device(device, outcome->state, outcome->host)
		if (!rule->devices || rule->devices >> device_index(outcome->state, device) & 1)
			return true;
	return false;
}

void outcome_read_rules(const struct outcome *outcome, struct rule_list *list)
{
	const struct fault_rule *rules = outcome->state->faults;

	list->count = 0;
	for (unsigned int i = 0; i < MAX_FAULT_RULES && rules[i].kind; i++) {
		const struct fault_rule *before = outcome->since ? &outcome->since->rules[i] : NULL;
		bool had_ended = before && !before->id && before->given_id == rules[i].given_id;

		if (!had_ended && is_for_host(outcome, &rules[i]))
			rule_list_add(list, &rules[i], before);
	}
	rule_list_sort(list);
}

/* The firings of the rules that have lost their slots, less those from before the baseline. */
static uint64_t former_firings(const struct outcome *outcome)
{
	const struct rule_baseline *since = outcome->since;
	uint64_t earlier = since ? since->former_firings : 0;
	uint64_t all = load_relaxed(&outcome->state->former_firings);

	for (unsigned int i = 0; since && i < MAX_FAULT_RULES; i++)
		if (since->rules[i].given_id != outcome->state->faults[i].given_id)
			earlier += since->rules[i].fired;
	return all - min_u64(all, earlier);
}

uint64_t outcome_faults_fired(const struct outcome *outcome)
{
	uint64_t fired = former_firings(outcome);
	struct rule_list rules;

	outcome_read_rules(outcome, &rules);
	for (size_t i = 0; i < rules.count; i++)
		fired += rules.rows[i].fired;
	return fired;
}

/* Whether what a process of `job` did on `device` is part of the outcome. */
static bool includes(const struct outcome *outcome, uint64_t job, unsigned int device)
{
	if (outcome->job)
		return job_contains(outcome->job, job);
	return outcome->host == NO_HOST || device >= outcome->state->device_count ||
	       outcome->state->devices[device].host == outcome->host;
}

static uint64_t count_findings(const struct outcome *outcome)
{
	uint64_t number = 0, found = 0;
	struct finding finding;

	if (outcome->job)
		return findings_count(outcome->state, outcome->job);
	while (findings_next(outcome->state, &number, &finding))
		found += includes(outcome, finding.job, finding.device);
	return found;
}

uint64_t outcome_value(const struct outcome *outcome, const struct condition *condition)
{
	const struct counters *counters = &outcome->total.counters;

	switch (condition->subject) {
	case SUBJECT_QP_FAILURES:
		return counters->cells[COUNTER_QP_FAILURES];
	case SUBJECT_FINDINGS:
		return count_findings(outcome);
	case SUBJECT_FAULTS_FIRED:
		return outcome_faults_fired(outcome);
	case SUBJECT_FAILOVERS:
		return counters->cells[COUNTER_FAILOVERS];
	case SUBJECT_PORT_COUNTER:
		return port_counter_read(counters, &(struct port_baseline){ 0 },
					 condition->port_counter, 64);
	default:
		return snapshot_value(&outcome->total, condition->counter);
	}
}

static json_t *sum_counters(const struct report *report)
{
	json_t *sums = json_object();

	for_each_reading(reading, report) {
		for_each_sample(sample, reading) {
			uint64_t sum = json_integer_value(json_object_get(sums, sample->name));

			json_object_set_new(sums, sample->name, json_u64(sum + sample->value));
		}
	}
	return sums;
}

static json_t *failure_json(const struct state *state, const struct qp_error *error)
{
	const struct device *device = &state->devices[error->device];
	const struct counter_info *info =
		error->counter < NAMED_COUNTERS ? counter_info(error->counter) : NULL;
	bool connected = !gid_is_zero(&error->peer);
	json_t *object = json_pack(
		"{sf so si so so so so so so so}", "time", (double)error->time / 1e9, "device",
		json_text(device->name), "pid", error->pid, "command", json_text(error->command),
		"qpn", json_u64(error->qpn), "peer",
		json_text(connected ? gid_format(&error->peer).text : NULL), "peer_qpn",
		connected ? json_u64(error->peer_qpn) : json_null(), "counter",
		json_text(info ? info->name : NULL), "cause", json_text(error->cause), "advice",
		json_text(error->advice[0] || !info ? error->advice : info->advice));

	return json_with_host(object, state_host_name(state, device->host));
}

static void list_failures(json_t *array, const struct outcome *outcome, const struct report *report)
{
	struct error_list list;

	error_list_read(&list, outcome->state);
	for (const struct qp_error *error = list.errors; error != list.errors + list.count; error++)
		if (includes(outcome, error->job, error->device) &&
		    report_find(report, outcome->state->devices[error->device].label))
			json_array_append_new(array, failure_json(outcome->state, error));
	error_list_free(&list);
}

static void list_findings(json_t *array, const struct outcome *outcome)
{
	struct finding finding;

	for (uint64_t number = 0; findings_next(outcome->state, &number, &finding);)
		if (includes(outcome, finding.job, finding.device))
			json_array_append_new(array, finding_to_json(outcome->state, &finding));
}

static void list_rules(json_t *array, const struct outcome *outcome)
{
	struct rule_list rules;

	outcome_read_rules(outcome, &rules);
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		json_array_append_new(array,
				      json_pack("{so ss so sb}", "id", json_u64(rule->id), "rule",
						rule->text, "fired", json_u64(rule->fired), "ended",
						rule->ended));
}

static json_t *totals_json(const struct outcome *outcome)
{
	return json_pack("{so so so}", "qp_failures",
			 json_u64(outcome->total.counters.cells[COUNTER_QP_FAILURES]), "findings",
			 json_u64(count_findings(outcome)), "faults_fired",
			 json_u64(outcome_faults_fired(outcome)));
}

json_t *outcome_to_json(const struct outcome *outcome, const struct report *report)
{
	json_t *failures = json_array(), *findings = json_array(), *rules = json_array();
	const struct state *state = outcome->state;

	if (state) {
		list_failures(failures, outcome, report);
		list_findings(findings, outcome);
		list_rules(rules, outcome);
	}
	return json_pack("{ss sn sn sn sn so so s[] so so so so so so}", "version", UROCE_VERSION,
			 "command", "exit_status", "signal", "repeat", "host",
			 json_text(state ? state_host_name(state, outcome->host) : NULL), "seed",
			 state ? json_u64(state->settings.seed) : json_null(), "expectations",
			 "totals", state ? totals_json(outcome) : json_null(), "qp_failures",
			 failures, "findings", findings, "faults", rules, "counters",
			 sum_counters(report), "devices", report_devices_json(report, false));
}
