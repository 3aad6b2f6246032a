#include "cli/sweep_report.h"

#include "base/text.h"
#include "report/format.h"
#include "report/json.h"
#include "report/symbols.h"

void sweep_append_totals(char *text, size_t size, const struct sweep_results *results)
{
	static const char *const phrases[OUTCOMES] = {
		[OUTCOME_NOT_REACHED] = "not reached",
		[OUTCOME_SURVIVED] = "survived",
		[OUTCOME_FAILED] = "failed cleanly",
		[OUTCOME_FINDINGS] = "had findings",
		[OUTCOME_HUNG] = "hung",
		[OUTCOME_CRASHED] = "crashed",
	};
	const char *separator = "";

	for (enum outcome outcome = OUTCOME_CRASHED; outcome > OUTCOME_NOT_RUN; outcome--) {
		if (!results->totals[outcome])
			continue;
		text_append(text, size, "%s%zu %s", separator, results->totals[outcome],
			    phrases[outcome]);
		separator = ", ";
	}
}

void sweep_print_output(FILE *out, const json_t *lines)
{
	if (json_array_size(lines))
		fputs("  last output:\n", out);
	for (size_t i = 0; i < json_array_size(lines); i++)
		fprintf(out, "    %s\n", json_string_value(json_array_get(lines, i)));
}

static const json_t *run_of(const struct sweep_results *results, const json_t *cause, size_t index)
{
	return json_array_get(results->runs, json_integer_value(json_array_get(
						     json_object_get(cause, "runs"), index)));
}

static void print_heading(FILE *out, const json_t *cause, size_t number)
{
	size_t runs = json_array_size(json_object_get(cause, "runs"));
	const char *outcome = json_member_text(cause, "outcome"),
		   *what = json_member_text(cause, "what");
	char line[200] = "";

	text_append(line, sizeof(line), "%zu. `%s` ", number,
		    json_member_text(cause, "command_line"));
	if (!strcmp(outcome, outcome_names[OUTCOME_FINDINGS]))
		text_append(line, sizeof(line), "had the finding [%s]", what);
	else
		text_append(line, sizeof(line), "%s%s%s", outcome, *what ? " with " : "", what);
	text_make_printable(line);
	fprintf(out, "%s, in %zu run%s\n", line, runs, runs == 1 ? "" : "s");
}

/* Rules of one kind differ only from their first selector of a place on. */
static bool is_first_of_kind(const struct sweep_results *results, const json_t *cause, size_t index)
{
	const char *rule = json_member_text(run_of(results, cause, index), "rule");
	const char *site = strstr(rule, ",site=");
	size_t length = site ? (size_t)(site - rule) : strcspn(rule, ",");

	for (size_t i = 0; i < index; i++)
		if (!strncmp(json_member_text(run_of(results, cause, i), "rule"), rule, length + 1))
			return false;
	return true;
}

static void print_other_rules(FILE *out, const struct sweep_results *results, const json_t *cause)
{
	const char *heading = "  also with, one of each kind:\n";

	for (size_t i = 1; i < json_array_size(json_object_get(cause, "runs")); i++) {
		if (!is_first_of_kind(results, cause, i))
			continue;
		fprintf(out, "%s    --fault %s\n", heading,
			json_member_text(run_of(results, cause, i), "rule"));
		heading = "";
	}
}

static void print_cause(FILE *out, const struct sweep_results *results, const json_t *cause)
{
	const json_t *stacks = json_object_get(cause, "stacks"), *run = run_of(results, cause, 0);

	for (size_t i = 0; i < json_array_size(stacks); i++) {
		fprintf(out, "  %s at:\n", json_member_text(json_array_get(stacks, i), "what"));
		symbols_print(out, 4, json_object_get(json_array_get(stacks, i), "stack"));
	}
	if (json_is_true(json_object_get(run, "reached"))) {
		fprintf(out, "  fault: %s\n", json_member_text(run, "fault"));
		if (json_object_get(run, "stack"))
			symbols_print(out, 4, json_object_get(run, "stack"));
	} else {
		fputs("  fault: none, as the rule had not fired; it may not repeat\n", out);
	}
	sweep_print_output(out, json_object_get(run, "output"));
	fprintf(out, "  repeat:\n    %s\n", json_member_text(cause, "repeat"));
	print_other_rules(out, results, cause);
}

static bool has_outcome(const json_t *run, enum outcome outcome)
{
	return !strcmp(json_member_text(run, "outcome"), outcome_names[outcome]);
}

static void print_unreached(FILE *out, const struct sweep_results *results)
{
	const json_t *run, *last = NULL;
	size_t index;

	json_array_foreach(results->runs, index, run) {
		if (!has_outcome(run, OUTCOME_NOT_REACHED))
			continue;
		fprintf(out, "%s  %s\n    --fault %s\n",
			last ? "" : "Not reached, and so not tested:\n",
			json_member_text(run, "fault"), json_member_text(run, "rule"));
		last = run;
	}
	if (!last)
		return;
	if (json_integer_value(json_object_get(last, "status")))
		sweep_print_output(out, json_object_get(last, "output"));
	fputc('\n', out);
}

/* An error that the command should not have got over shows here. */
static void print_survivors(FILE *out, const struct sweep_results *results)
{
	json_t *kinds = json_object(), *run, *count;
	char list[4096] = "", kind[FAULT_TEXT_SIZE];
	const char *name;
	size_t index;

	json_array_foreach(results->runs, index, run) {
		if (!has_outcome(run, OUTCOME_SURVIVED))
			continue;
		name = json_member_text(run, "rule");
		name += strncmp(name, "call=", 5) ? 0 : 5;
		copy_string(kind, min_u64(strcspn(name, ",") + 1, sizeof(kind)), name);
		json_object_set_new(
			kinds, kind,
			json_integer(json_integer_value(json_object_get(kinds, kind)) + 1));
	}
	json_object_foreach(kinds, name, count)
		text_append(list, sizeof(list), "%s%s (%lld)", *list ? ", " : "", name,
			    json_integer_value(count));
	json_decref(kinds);
	if (!*list)
		return;
	fputs("Survived (--json has each run):\n", out);
	print_paragraph(out, 2, "%s", list);
	fputc('\n', out);
}

void sweep_print_text(FILE *out, const struct sweep_results *results)
{
	size_t points = json_array_size(results->runs), left = results->totals[OUTCOME_NOT_RUN];
	json_t *causes = sweep_results_causes(results);
	char totals[200] = "";

	for (size_t i = 0; i < json_array_size(causes); i++) {
		print_heading(out, json_array_get(causes, i), i + 1);
		print_cause(out, results, json_array_get(causes, i));
		fputc('\n', out);
	}
	json_decref(causes);
	print_survivors(out, results);
	print_unreached(out, results);
	sweep_append_totals(totals, sizeof(totals), results);
	if (left)
		text_append(totals, sizeof(totals), "%s%zu not run", *totals ? ", " : "", left);
	fprintf(out, "%zu failure point%s: %s\n", points, points == 1 ? "" : "s", totals);
}

void sweep_print_json(FILE *out, const struct sweep_results *results)
{
	json_t *totals = json_object();

	for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
		json_object_set_new(totals, outcome_names[outcome],
				    json_u64(results->totals[outcome]));
	json_print(out, json_pack("{so so sO}", "totals", totals, "causes",
				  sweep_results_causes(results), "runs", results->runs));
}
