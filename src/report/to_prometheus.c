/* The format wants all series of one metric together. */
#include "report/to_prometheus.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/catalog.h"

struct metric {
	FILE *out;
	const struct report *report;
	char name[96];
	const char *type, *help;
	const char *label; /* beside the device's, or NULL */
	bool announced;
};

static void metric_begin(struct metric *metric, const char *name, const char *type,
			 const char *label, const char *help)
{
	char folded[64];

	text_fold(folded, sizeof(folded), name);
	snprintf(metric->name, sizeof(metric->name), "uroce_%s%s", folded,
		 strcmp(type, "counter") ? "" : "_total");
	metric->type = type;
	metric->label = label;
	metric->help = help;
	metric->announced = false;
}

/* A reading's names hold no line breaks, which leaves two characters to escape. */
static void print_label(FILE *out, char separator, const char *name, const char *value)
{
	fprintf(out, "%c%s=\"", separator, name);
	for (; value && *value; value++) {
		if (*value == '"' || *value == '\\')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

static void print_series(struct metric *metric, const struct reading *reading,
			 const char *label_value, uint64_t value)
{
	FILE *out = metric->out;

	if (!metric->announced)
		fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
			metric->name, metric->type);
	metric->announced = true;
	fputs(metric->name, out);
	print_label(out, '{', "device", reading_device(reading));
	if (reading->host[0])
		print_label(out, ',', "host", reading->host);
	if (metric->label)
		print_label(out, ',', metric->label, label_value);
	if (metric->report->pid)
		fprintf(out, ",pid=\"%d\"", metric->report->pid);
	if (metric->report->qpn)
		fprintf(out, ",qpn=\"0x%x\"", metric->report->qpn);
	fprintf(out, "} %" PRIu64 "\n", value);
}

static void print_known(struct metric *metric, struct counter_name entry)
{
	metric_begin(metric, entry.name, counter_is_gauge(entry.info) ? "gauge" : "counter", NULL,
		     entry.info->meaning);
	for_each_reading(reading, metric->report) {
		const struct sample *sample = reading_find(reading, entry.name);

		if (sample)
			print_series(metric, reading, NULL, sample->value);
	}
}

/* A file's name can be anything, so it goes in a label. */
static void print_unknown(struct metric *metric)
{
	metric_begin(metric, "other", "untyped", "name",
		     "Values that uroce has no description of.");
	for_each_reading(reading, metric->report)
		for_each_sample(sample, reading)
			if (!sample->info)
				print_series(metric, reading, sample->name, sample->value);
}

static void print_member_cell(struct metric *metric, enum member_cell cell)
{
	char name[32];

	snprintf(name, sizeof(name), "member_%s", member_cell_names[cell]);
	metric_begin(metric, name, "counter", "member", "One bond member's share of the traffic.");
	for_each_reading(reading, metric->report)
		for (unsigned int i = 0; i < reading->member_count; i++)
			print_series(metric, reading, reading->members[i].name,
				     reading->members[i].cells[cell]);
}

static void print_links(struct metric *metric)
{
	metric_begin(metric, "port_active", "gauge", NULL, "Whether the port is active.");
	for_each_reading(reading, metric->report)
		if (reading->condition != PORT_UNKNOWN)
			print_series(metric, reading, NULL, reading->condition == PORT_ACTIVE);
	metric_begin(metric, "member_up", "gauge", "member",
		     "Whether the bond member carries traffic.");
	for_each_reading(reading, metric->report)
		for (unsigned int i = 0; i < reading->member_count; i++)
			print_series(metric, reading, reading->members[i].name,
				     reading->members[i].up);
	metric_begin(metric, "failovers", "counter", NULL,
		     "Times that traffic left a failed member.");
	for_each_reading(reading, metric->report)
		if (reading->member_count)
			print_series(metric, reading, NULL, reading->failovers);
}

static void print_limits(struct metric *metric)
{
	metric_begin(metric, "resource_limit", "gauge", "resource", "The most that may be in use.");
	for_each_reading(reading, metric->report)
		for (unsigned int i = 0; reading->has_limits && i < LIMITED_RESOURCES; i++)
			if (reading->limits[i] != UNLIMITED)
				print_series(metric, reading, resource_names[i],
					     reading->limits[i]);
	metric_begin(metric, "resource_refusals", "counter", "resource",
		     "Creations refused for lack of the resource.");
	for_each_reading(reading, metric->report)
		for (unsigned int i = 0; reading->has_limits && i < LIMITED_RESOURCES; i++)
			print_series(metric, reading, resource_names[i], reading->refusals[i]);
}

void report_print_prometheus(FILE *out, const struct report *report)
{
	struct metric metric = { .out = out, .report = report };

	for (unsigned int i = 0; i < catalog_size(); i++)
		print_known(&metric, catalog_at(i));
	print_unknown(&metric);
	print_links(&metric);
	for (unsigned int cell = 0; cell < MEMBER_CELLS; cell++)
		print_member_cell(&metric, cell);
	print_limits(&metric);
}
