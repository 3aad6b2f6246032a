#include "report/to_text.h"

#include "report/catalog.h"
#include "report/format.h"
#include "report/injected.h"

/* Returns whether it marked any trouble that no fault rule accounts for. */
static bool add_group(struct table *table, const struct reading *reading, unsigned int group,
		      bool all)
{
	size_t first = table->count;
	bool unexplained = false;

	for_each_sample(sample, reading) {
		bool trouble = reading_trouble(reading, sample);
		const struct fired_rule *rule = trouble ? rule_behind(reading, sample->info) : NULL;

		if (catalog_group(sample->info) != group ||
		    (!all && (!sample->value || reading_repeats(reading, sample))))
			continue;
		if (table->count == first)
			table_add(table, "%s", catalog_group_name(group));
		table_add(table, "  %s\t%s\t%s%s%s", sample->name,
			  format_counter(sample->info, sample->value).text, trouble ? "!" : "",
			  rule ? " rule " : "", rule ? rule->text : "");
		unexplained |= trouble && !rule;
	}
	return unexplained;
}

static void print_rules(FILE *out, const struct reading *reading)
{
	struct table table = { .alignment = "lrl" };

	table_add(&table, "fault rules that fired");
	for (unsigned int i = 0; i < reading->rule_count; i++) {
		const struct fired_rule *rule = &reading->rules[i];

		table_add(&table, "  %s\t%s\t%s", rule->text, format_count(rule->fired).text,
			  rule->cleared ? "(cleared)" : "");
	}
	table_print(&table, out, 2);
}

static void print_members(FILE *out, const struct reading *reading)
{
	struct table table = { .alignment = "llrrrr" };

	table_add(&table, "members (failovers: %s)", format_count(reading->failovers).text);
	table_add(&table, "  NAME\tSTATE\tTX PKTS\tTX BYTES\tRX PKTS\tRX BYTES");
	for (unsigned int i = 0; i < reading->member_count; i++) {
		const struct member_reading *member = &reading->members[i];

		table_add(&table, "  %s\t%s\t%s\t%s\t%s\t%s", member->name,
			  member->up ? "up" : "down",
			  format_count(member->cells[MEMBER_TX_PKTS]).text,
			  format_bytes((double)member->cells[MEMBER_TX_BYTES]).text,
			  format_count(member->cells[MEMBER_RX_PKTS]).text,
			  format_bytes((double)member->cells[MEMBER_RX_BYTES]).text);
	}
	table_print(&table, out, 2);
}

static void print_counters(FILE *out, const struct reading *reading, bool all)
{
	struct table table = { .alignment = "lrl" };
	bool trouble = false;

	for (unsigned int group = 0; group <= GROUP_OTHER; group++)
		trouble |= add_group(&table, reading, group, all);
	if (!table.count)
		table_add(&table, reading->sample_count ? "nothing counted" : "no counters");
	table_print(&table, out, 2);
	if (reading->member_count)
		print_members(out, reading);
	if (reading->rule_count)
		print_rules(out, reading);
	if (reading->unreadable)
		fprintf(out, "  files left out because they hold no number: %u\n",
			reading->unreadable);
	if (trouble)
		fputs("  ! marks trouble; `uroce explain COUNTER` gives the cause and the cure\n",
		      out);
}

void report_print_text(FILE *out, const struct report *report, bool all)
{
	for_each_reading(reading, report) {
		fprintf(out, "%s%s", reading == report->readings ? "" : "\n", reading->name);
		if (report->pid)
			fprintf(out, ", pid %d", report->pid);
		if (report->qpn)
			fprintf(out, ", QP 0x%x", report->qpn);
		fputs(reading->condition == PORT_INACTIVE ? " (the port is not active)\n" : "\n",
		      out);
		print_counters(out, reading, all);
	}
}

void report_print_caused(FILE *out, const struct reading *reading)
{
	fprintf(out, "%s: what this command caused\n", reading->name);
	print_counters(out, reading, false);
}
