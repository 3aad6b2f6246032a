#include "cli/stat.h"

#include "cli/cli.h"
#include "cli/status_source.h"
#include "report/to_json.h"
#include "report/to_prometheus.h"
#include "report/to_text.h"

#define HIGHEST_QPN 0xffffff

struct stat_options {
	struct source source;
	bool all, json, prometheus;
};

/* Returns 0 unless the text is a number from 1 to `max`. */
static uint64_t parse_identifier(const char *text, uint64_t max)
{
	uint64_t number = 0;
	char folded[32];

	if (text_fold(folded, sizeof(folded), text))
		text_to_integer(folded, max, &number);
	return number;
}

static int take_option(struct stat_options *options, int option, char **argv)
{
	struct source *source = &options->source;

	switch (option) {
	case 'a':
		options->all = true;
		return EXIT_OK;
	case 'j':
		options->json = true;
		return EXIT_OK;
	case 'm':
		options->prometheus = true;
		return EXIT_OK;
	case 'p':
		source->pid = (int32_t)parse_identifier(optarg, INT32_MAX);
		return source->pid
			       ? EXIT_OK
			       : usage_error("stat", "--pid takes a process id, not '%s'", optarg);
	case 'q':
		source->qpn = parse_identifier(optarg, HIGHEST_QPN);
		if (!source->qpn)
			return usage_error("stat",
					   "--qp takes a QP number, as 0x4011 or 16401, not '%s'",
					   optarg);
		return EXIT_OK;
	default:
		return source_take_option(source, option) ? EXIT_OK : option_error(option, argv);
	}
}

static int parse_options(struct stat_options *options, int argc, char **argv)
{
	static const struct option table[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "prometheus", no_argument, NULL, 'm' },
		{ "pid", required_argument, NULL, 'p' },
		{ "qp", required_argument, NULL, 'q' },
		SOURCE_OPTIONS,
		{ 0 },
	};
	const struct source *source = &options->source;
	int option, status;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		status = take_option(options, option, argv);
		if (status)
			return status;
	}
	if (optind < argc)
		return usage_error("stat", "unexpected argument '%s'", argv[optind]);
	if (options->json && options->prometheus)
		return usage_error("stat", "give --json or --prometheus, not both");
	if (!!source->pid + !!source->qpn + !!source->sysfs > 1)
		return usage_error("stat", "give only one of --pid, --qp and --sysfs");
	return EXIT_OK;
}

int command_stat(int argc, char **argv)
{
	struct stat_options options = { 0 };
	int status = parse_options(&options, argc, argv);
	struct reason reason;
	struct report report;
	int error;

	if (status)
		return status;
	error = source_read(&options.source, &report, &reason);
	source_leave(&options.source);
	if (error)
		return fail("%s", reason.text);
	if (options.prometheus)
		report_print_prometheus(stdout, &report);
	else if (options.json)
		report_print_json(stdout, &report, options.all);
	else
		report_print_text(stdout, &report, options.all);
	report_free(&report);
	return EXIT_OK;
}
