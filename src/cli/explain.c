#include "cli/explain.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/status_source.h"
#include "report/adapter_tables.h"
#include "report/catalog.h"
#include "report/diagnose.h"
#include "report/explain.h"
#include "report/findings.h"
#include "report/json.h"
#include "report/outcome.h"

static bool report_has(const struct report *report, const char *name)
{
	for_each_reading(reading, report)
		if (reading_find(reading, name))
			return true;
	return false;
}

static int unknown_name(const char *name)
{
	const struct wc_status_info *status = wc_status_nearest(name);
	const char *nearest = name[0] ? catalog_nearest(name) : NULL;

	if (isdigit((unsigned char)name[0]))
		return usage_error("explain", "'%s' is no completion status; they go from 0 to %d",
				   name, WC_STATUSES - 1);
	if (nearest || status)
		return usage_error(
			"explain",
			"no counter or completion status is named '%s'; the nearest is %s", name,
			nearest ? nearest : status->name);
	return usage_error(
		"explain",
		"no counter or completion status is named '%s'; `uroce stat --all` lists the counters",
		name);
}

static bool explain_if_counter(const char *name, const struct report *report)
{
	const char *nearest = catalog_nearest(name);

	if (nearest && !strcasecmp(nearest, name))
		explain_counter(stdout, nearest, catalog_find(nearest), report);
	else if (report_has(report, name))
		explain_counter(stdout, name, NULL, report);
	else
		return false;
	return true;
}

/* A name can be both a counter and a status, as bad_resp_err is. */
static int explain_name(const char *typed, const struct report *report)
{
	const struct wc_status_info *status = wc_status_find(typed);
	char name[NAME_MAX + 1];
	struct reason unused;
	int check = check_find(typed), adapter = adapter_find(typed, &unused);
	bool is_counter;

	if (check >= 0) {
		explain_check(stdout, check);
		return EXIT_OK;
	}
	if (adapter >= 0) {
		explain_adapter(stdout, adapter);
		return EXIT_OK;
	}
	text_trim(name, sizeof(name), typed, strlen(typed));
	text_make_printable(name);
	is_counter = explain_if_counter(name, report);
	if (status)
		explain_status(stdout, status, report);
	return is_counter || status ? EXIT_OK : unknown_name(name);
}

static void print_json(const struct source *source, const struct report *report)
{
	struct outcome outcome = { .state = source->state, .host = source->session.host };

	if (outcome.state)
		outcome_add_reported(&outcome, report);
	json_print(stdout, outcome_to_json(&outcome, report));
}

static int explain(struct source *source, const char *name, bool json)
{
	struct reason reason;
	struct report report;
	int error = source_read(source, &report, &reason);
	int status = EXIT_OK;

	/* Explaining a name needs no devices, unless the user asked for some. */
	if (error && (!name || source->sysfs || source->device))
		status = fail("%s", reason.text);
	else if (name)
		status = explain_name(name, &report);
	else if (json)
		print_json(source, &report);
	else
		diagnose(stdout, &report, source->state);
	report_free(&report);
	source_leave(source);
	return status;
}

int command_explain(int argc, char **argv)
{
	static const struct option table[] = {
		{ "markdown", no_argument, NULL, 'm' },
		{ "json", no_argument, NULL, 'j' },
		SOURCE_OPTIONS,
		{ 0 },
	};
	struct source source = { 0 };
	bool markdown = false, json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option == 'm')
			markdown = true;
		else if (option == 'j')
			json = true;
		else if (!source_take_option(&source, option))
			return option_error(option, argv);
	}
	if (argc - optind > 1)
		return usage_error("explain", "name one counter or completion status at most");
	if (json && (markdown || argv[optind]))
		return usage_error("explain", "--json diagnoses the devices; give it no name");
	if (!markdown)
		return explain(&source, argv[optind], json);
	if (argv[optind] && !strcmp(argv[optind], "adapters")) {
		adapter_tables_print(stdout);
		return EXIT_OK;
	}
	if (argv[optind] || source.sysfs || source.device)
		return usage_error("explain",
				   "--markdown prints the whole reference; give it alone");
	explain_as_markdown(stdout);
	return EXIT_OK;
}
