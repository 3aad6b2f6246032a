#include "report/explain.h"

#include <ctype.h>

#include "base/text.h"
#include "report/catalog.h"
#include "report/format.h"
#include "report/injected.h"

static const char *const kind_names[] = {
	[KIND_EVENTS] = "events", [KIND_PACKETS] = "packets", [KIND_BYTES] = "bytes",
	[KIND_ERROR] = "errors",  [KIND_GAUGE] = "gauge",     [KIND_WATERMARK] = "high-water mark",
};

/* Lists the counter's names other than `except`, each between two `quote`s. */
static void list_other_names(char *text, size_t size, const struct counter_info *info,
			     const char *except, const char *quote)
{
	text[0] = '\0';
	for (unsigned int i = 0; i < catalog_size(); i++) {
		struct counter_name entry = catalog_at(i);

		if (entry.info == info && strcmp(entry.name, except) != 0)
			text_append(text, size, "%s%s%s%s", text[0] ? ", " : "", quote, entry.name,
				    quote);
	}
}

static void describe(FILE *out, const char *name, const struct counter_info *info)
{
	char others[200];

	fprintf(out, "%s (%s, %s)\n", name, catalog_group_name(info->group),
		kind_names[info->kind]);
	print_paragraph(out, 2, "Meaning: %s", info->meaning);
	if (*info->advice)
		print_paragraph(out, 2, "Cause and cure: %s", info->advice);
	else
		print_paragraph(out, 2, "It rises in ordinary use, and needs no cure.");
	list_other_names(others, sizeof(others), info, name, "");
	if (others[0])
		print_paragraph(out, 2, "Also named: %s", others);
}

static void print_value(FILE *out, const struct reading *reading, const struct sample *sample)
{
	const struct fired_rule *rule = rule_behind(reading, sample->info);

	fputs(format_counter(sample->info, sample->value).text, out);
	if (rule && reading_trouble(reading, sample))
		fprintf(out, ", after the rule %s fired", rule->text);
	fputc('\n', out);
}

void explain_counter(FILE *out, const char *name, const struct counter_info *info,
		     const struct report *report)
{
	if (info)
		describe(out, name, info);
	else
		fprintf(out,
			"%s\n  uroce has no description of it; see the driver's documentation.\n",
			name);
	for_each_reading(reading, report) {
		for_each_sample(sample, reading) {
			if (info ? sample->info != info : strcmp(sample->name, name) != 0)
				continue;
			fprintf(out, "  Now on %s: ", reading->name);
			print_value(out, reading, sample);
			break;
		}
	}
}

void explain_status(FILE *out, const struct wc_status_info *status, const struct report *report)
{
	char counters[256] = "";

	fprintf(out, "%s (completion status %d)\n", status->name, status->status);
	print_paragraph(out, 2, "Meaning: %s", status->meaning);
	if (*status->advice)
		print_paragraph(out, 2, "Cause and cure: %s", status->advice);
	for (const char *const *name = status->counters; *name; name++)
		text_append(counters, sizeof(counters), "%s%s", counters[0] ? ", " : "", *name);
	print_paragraph(out, 2, "Counters: %s", counters[0] ? counters : "none");
	for_each_reading(reading, report) {
		for (const char *const *name = status->counters; *name; name++) {
			const struct sample *sample = reading_find(reading, *name);

			if (!sample || !sample->value)
				continue;
			fprintf(out, "  Now on %s: %s is ", reading->name, *name);
			print_value(out, reading, sample);
		}
	}
}

/* A `group` of COUNTER_GROUPS is all of them. */
static void print_markdown_table(FILE *out, enum catalog_part part, unsigned int group)
{
	fputs("| Counter | Kind | Meaning | Usual cause and cure |\n|---|---|---|---|\n", out);
	for (unsigned int i = 0; i < catalog_size(); i++) {
		struct counter_name entry = catalog_at(i);
		const struct counter_info *info = entry.info;
		char others[200];

		if (catalog_part_at(i) != part || strcmp(entry.name, info->name) != 0 ||
		    (group != COUNTER_GROUPS && info->group != group))
			continue;
		list_other_names(others, sizeof(others), info, info->name, "`");
		fprintf(out, "| `%s`%s%s | %s | %s | %s |\n", info->name, others[0] ? ", " : "",
			others, kind_names[info->kind], info->meaning, info->advice);
	}
}

void explain_as_markdown(FILE *out)
{
	fprintf(out,
		"# Counters\n\n"
		"<!-- Do not edit. Run: uroce explain --markdown > docs/counters.md -->\n\n"
		"A device has %u names in `ports/1/hw_counters`. Names in one row count the same event and\n"
		"share one value. Each value has 64 bits, outlives the process that raised it, and, gauges\n"
		"aside, never falls. `uroce explain COUNTER` prints a row; [observing.md](observing.md) shows\n"
		"the ways to read the values.\n",
		counter_name_count);
	for (unsigned int group = 0; group < COUNTER_GROUPS; group++) {
		const char *name = counter_group_names[group];

		fprintf(out, "\n## %c%s counters\n\n", toupper(name[0]), name + 1);
		print_markdown_table(out, CATALOG_OWN, group);
	}
	fputs("\n## Standard port counters\n\n"
	      "Any adapter with a performance agent has these, and `link_downed`, in `ports/1/counters`.\n"
	      "Error fields are narrow and stop at their maximum. Those of the physical layer and of\n"
	      "switches stay zero on uroce.\n\n",
	      out);
	print_markdown_table(out, CATALOG_STANDARD, COUNTER_GROUPS);
	fputs("\n## Counters of other drivers\n\n"
	      "uroce has none of these, but describes them when `--sysfs` finds them.\n\n",
	      out);
	print_markdown_table(out, CATALOG_FOREIGN, COUNTER_GROUPS);
}
