#include "cli/explain.h"

#include "cli/cli.h"
#include "cli/status_source.h"
#include "report/catalog.h"
#include "report/diagnose.h"
#include "report/explain.h"

static bool report_has(const struct report *report, const char *name)
{
	for_each_reading(reading, report)
		if (reading_find(reading, name))
			return true;
	return false;
}

static int explain_name(const char *typed, const struct report *report)
{
	char name[NAME_MAX + 1];
	const char *nearest;

	text_trim(name, sizeof(name), typed, strlen(typed));
	text_make_printable(name);
	nearest = name[0] ? catalog_nearest(name) : NULL;
	if (nearest && !strcasecmp(nearest, name))
		explain_counter(stdout, nearest, catalog_find(nearest), report);
	else if (report_has(report, name))
		explain_counter(stdout, name, NULL, report);
	else if (nearest)
		return usage_error("explain", "no counter is named '%s'; the nearest is %s", name,
				   nearest);
	else
		return usage_error("explain",
				   "no counter is named '%s'; `uroce stat --all` lists them", name);
	return EXIT_OK;
}

static int explain(struct source *source, const char *counter)
{
	struct reason reason;
	struct report report;
	int error = source_read(source, &report, &reason);
	int status = EXIT_OK;

	/* A counter has its meaning without devices, unless the user named some. */
	if (error && (!counter || source->sysfs || source->device))
		status = fail("%s", reason.text);
	else if (counter)
		status = explain_name(counter, &report);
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
		SOURCE_OPTIONS,
		{ 0 },
	};
	struct source source = { 0 };
	bool markdown = false;
	int option;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option == 'm')
			markdown = true;
		else if (!source_take_option(&source, option))
			return option_error(option, argv);
	}
	if (argc - optind > 1)
		return usage_error("explain", "name one counter at most");
	if (!markdown)
		return explain(&source, argv[optind]);
	if (argv[optind] || source.sysfs || source.device)
		return usage_error("explain",
				   "--markdown prints the whole reference; give it alone");
	explain_as_markdown(stdout);
	return EXIT_OK;
}
