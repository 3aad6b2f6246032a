#include "report/diagnose.h"

#include "report/catalog.h"
#include "report/findings.h"
#include "report/format.h"
#include "report/injected.h"
#include "report/inventory.h"

#define FAILURES_SHOWN 8

struct diagnosis {
	FILE *out;
	const struct reading *reading;
	const struct state *state;
	const char *heading; /* printed before the next finding, if there is one */
	unsigned int findings;
	bool misused; /* the checker has found something */
};

static void add_finding(struct diagnosis *diagnosis, const char *what, const char *cure)
{
	if (!diagnosis->findings++)
		fprintf(diagnosis->out, "%s\n", diagnosis->reading->name);
	if (diagnosis->heading)
		fprintf(diagnosis->out, "  %s\n", diagnosis->heading);
	diagnosis->heading = NULL;
	print_paragraph(diagnosis->out, 4, "%s", what);
	if (*cure)
		print_paragraph(diagnosis->out, 6, "%s", cure);
}

static void add_link_down(struct diagnosis *diagnosis, const char *kind, const char *name)
{
	char what[400] = "", cure[400] = "Check the cable and the interface";

	text_append(what, sizeof(what), "%s %s is down.", kind, name);
	if (diagnosis->state)
		text_append(cure, sizeof(cure), ", or run `uroce link %s up`.", name);
	else
		text_append(cure, sizeof(cure), ", and on InfiniBand the subnet manager.");
	add_finding(diagnosis, what, cure);
}

static void add_port_down(struct diagnosis *diagnosis)
{
	const struct reading *reading = diagnosis->reading;
	char cure[READING_NAME_SIZE + 32];

	if (reading->is_off) {
		snprintf(cure, sizeof(cure), "Run `uroce host %s on`.", reading->host);
		add_finding(diagnosis, "Its host is off.", cure);
	} else if (reading->is_unplugged) {
		snprintf(cure, sizeof(cure), "Run `uroce link %s add`.", reading->name);
		add_finding(diagnosis, "It is unplugged.", cure);
	} else {
		add_link_down(diagnosis, "The port of", reading->name);
	}
}

static void add_member_down(struct diagnosis *diagnosis, const struct member_reading *member)
{
	const char *host = diagnosis->reading->host;
	char label[DEVICE_LABEL_SIZE];

	snprintf(label, sizeof(label), "%s%s%s", host, *host ? ":" : "", member->name);
	add_link_down(diagnosis, "Bond member", label);
}

static void add_cut(struct diagnosis *diagnosis, const char *direction, uint64_t hosts)
{
	char names[200], what[300];

	host_list_name_set(&diagnosis->state->settings.hosts, hosts, names, sizeof(names));
	snprintf(what, sizeof(what), "A partition stops its packets %s %s.", direction, names);
	if (hosts)
		add_finding(diagnosis, what, "Timeouts are expected then. `uroce heal` ends it.");
}

static void check_partition(struct diagnosis *diagnosis, unsigned int host)
{
	const struct state *state = diagnosis->state;
	uint64_t to = load_relaxed(&state->hosts[host].unreachable), from = 0;

	for (unsigned int other = 0; other < state->settings.hosts.count; other++)
		if (load_relaxed(&state->hosts[other].unreachable) & HOST_BIT(host))
			from |= HOST_BIT(other);
	diagnosis->heading = "partition";
	add_cut(diagnosis, "to and from", to & from);
	add_cut(diagnosis, "to", to & ~from);
	add_cut(diagnosis, "from", from & ~to);
}

static void check_links(struct diagnosis *diagnosis)
{
	const struct reading *reading = diagnosis->reading;
	char what[64];

	diagnosis->heading = "links";
	if (reading->condition == PORT_INACTIVE)
		add_port_down(diagnosis);
	for (unsigned int i = 0; i < reading->member_count; i++)
		if (!reading->members[i].up)
			add_member_down(diagnosis, &reading->members[i]);
	snprintf(what, sizeof(what), "Failovers: %s.", format_count(reading->failovers).text);
	if (reading->failovers)
		add_finding(
			diagnosis, what,
			"Traffic left a member that went down. Some retransmissions are expected then.");
}

static void check_faults(struct diagnosis *diagnosis)
{
	diagnosis->heading = "injected faults";
	for (unsigned int i = 0; i < diagnosis->reading->rule_count; i++) {
		const struct fired_rule *rule = &diagnosis->reading->rules[i];
		char what[256];

		snprintf(what, sizeof(what), "The rule %s has fired: %s.", rule->text,
			 format_count(rule->fired).text);
		add_finding(diagnosis, what,
			    rule->cleared
				    ? "It has been cleared, but what it caused is still counted."
				    : "`uroce fault clear` removes all rules.");
	}
}

static void add_injected_finding(struct diagnosis *diagnosis, const char *what,
				 const struct fired_rule *rule, const struct counter_info *info)
{
	char cure[640];

	snprintf(
		cure, sizeof(cure),
		"The rule %s causes this. If it also happens without the rule, see `uroce explain %s`.%s",
		rule->text, info->name, rule->kind == FAULT_RNR ? " " RNR_TIMER_ADVICE : "");
	add_finding(diagnosis, what, cure);
}

static void add_failure(struct diagnosis *diagnosis, const struct qp_error *error)
{
	const struct counter_info *info =
		error->counter < NAMED_COUNTERS ? counter_info(error->counter) : NULL;
	const struct fired_rule *rule = rule_behind(diagnosis->reading, info);
	int peer = host_list_find_address(&diagnosis->state->settings.hosts, &error->peer);
	char what[sizeof(error->cause) + 256] = "";

	text_append(what, sizeof(what), "QP 0x%x of pid %d (%s) failed %s", error->qpn, error->pid,
		    error->command, format_age(error->time).text);
	if (!gid_is_zero(&error->peer))
		text_append(what, sizeof(what), " against QP 0x%x at %s", error->peer_qpn,
			    gid_format(&error->peer).text);
	if (peer >= 0)
		text_append(what, sizeof(what), " on host %s",
			    state_host_name(diagnosis->state, peer));
	text_append(what, sizeof(what), ": %s.", error->cause);
	if (error->advice[0] || !info)
		add_finding(diagnosis, what, error->advice);
	else if (rule && !rule->cleared) /* the failure may be later than a cleared rule */
		add_injected_finding(diagnosis, what, rule, info);
	else
		add_finding(diagnosis, what, info->advice);
}

static void check_failures(struct diagnosis *diagnosis, unsigned int device)
{
	struct error_list list;
	unsigned int shown = 0;

	diagnosis->heading = "failed QPs, the latest first";
	error_list_read(&list, diagnosis->state);
	for (size_t i = 0; i < list.count && shown < FAILURES_SHOWN; i++) {
		if (list.errors[i].device != device)
			continue;
		add_failure(diagnosis, &list.errors[i]);
		shown++;
	}
	error_list_free(&list);
}

static bool is_set_by_option(const struct diagnosis *diagnosis, enum resource resource)
{
	/* All devices have the same adapter. */
	return diagnosis->state &&
	       adapter_is_lowered(&diagnosis->state->devices[0].adapter, (enum trait)resource);
}

static void check_limits(struct diagnosis *diagnosis)
{
	const struct reading *reading = diagnosis->reading;

	diagnosis->heading = "limits";
	for (unsigned int i = 0; i < LIMITED_RESOURCES; i++) {
		char what[160], cure[160] = "Release some; `uroce status` shows who holds them.";

		if (!reading->refusals[i])
			continue;
		snprintf(what, sizeof(what), "Refused for lack of %s: %s. The limit is %s.",
			 resource_names[i], format_count(reading->refusals[i]).text,
			 format_resource(i, reading->limits[i]).text);
		if (is_set_by_option(diagnosis, i))
			text_append(cure, sizeof(cure), " Or raise --limit %s.", resource_names[i]);
		add_finding(diagnosis, what, cure);
	}
}

static void add_counter(struct diagnosis *diagnosis, const struct sample *sample)
{
	const struct counter_info *info = sample->info;
	const struct fired_rule *rule = rule_behind(diagnosis->reading, info);
	char what[512];

	snprintf(what, sizeof(what), "%s is %s. %s", sample->name, format_count(sample->value).text,
		 info ? info->meaning : "Its name suggests trouble.");
	if (!info)
		add_finding(diagnosis, what,
			    "uroce has no description of it; see the driver's documentation.");
	else if (rule)
		add_injected_finding(diagnosis, what, rule, info);
	else
		add_finding(diagnosis, what, info->advice);
}

static void check_counters(struct diagnosis *diagnosis)
{
	const struct reading *reading = diagnosis->reading;

	diagnosis->heading = "counters";
	for_each_sample(sample, reading)
		if (reading_trouble(reading, sample) && !reading_repeats(reading, sample))
			add_counter(diagnosis, sample);
}

static void diagnose_port(struct diagnosis *diagnosis)
{
	const struct reading *reading = diagnosis->reading;

	check_links(diagnosis);
	if (diagnosis->state) {
		unsigned int device = state_find_device(diagnosis->state, reading->name);

		check_partition(diagnosis, diagnosis->state->devices[device].host);
		check_faults(diagnosis);
		check_failures(diagnosis, device);
		check_limits(diagnosis);
	}
	check_counters(diagnosis);
	if (!diagnosis->findings)
		fprintf(diagnosis->out, "%s: %s\n", reading->name,
			!reading->sample_count ? "no counters to judge by"
			: diagnosis->misused   ? "no other trouble"
					       : "no sign of trouble");
}

void diagnose(FILE *out, const struct report *report, const struct state *state)
{
	bool misused = state && findings_print_all(out, state);

	for_each_reading(reading, report)
		diagnose_port(&(struct diagnosis){
			.out = out, .reading = reading, .state = state, .misused = misused });
}
