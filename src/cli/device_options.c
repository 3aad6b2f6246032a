#include "cli/device_options.h"

#include <getopt.h>

#include "cli/cli.h"
#include "cli/host_option.h"
#include "device/checks.h"
#include "fault/parse.h"

enum {
	OPTION_NETDEV = 256,
	OPTION_BOND,
	OPTION_ADDRESS,
	OPTION_ADAPTER,
	OPTION_LIMIT,
	OPTION_FAULT,
	OPTION_HOSTS,
	OPTION_HOST,
	OPTION_SEED,
	/* From here on, those of `run` alone. */
	OPTION_STATS,
	OPTION_EXPECT,
	OPTION_REPORT,
	OPTION_MOUNT,
	OPTION_CHECK,
	OPTION_TRACE,
};

static const struct option long_options[] = {
	{ "netdev", required_argument, NULL, OPTION_NETDEV },
	{ "bond", required_argument, NULL, OPTION_BOND },
	{ "address", required_argument, NULL, OPTION_ADDRESS },
	{ "adapter", required_argument, NULL, OPTION_ADAPTER },
	{ "limit", required_argument, NULL, OPTION_LIMIT },
	{ "fault", required_argument, NULL, OPTION_FAULT },
	{ "hosts", required_argument, NULL, OPTION_HOSTS },
	{ "host", required_argument, NULL, OPTION_HOST },
	{ "seed", required_argument, NULL, OPTION_SEED },
	{ "stats", no_argument, NULL, OPTION_STATS },
	{ "expect", required_argument, NULL, OPTION_EXPECT },
	{ "report", required_argument, NULL, OPTION_REPORT },
	{ "mount", no_argument, NULL, OPTION_MOUNT },
	{ "check", optional_argument, NULL, OPTION_CHECK },
	{ "trace", optional_argument, NULL, OPTION_TRACE },
	/* Abbreviations from before --adapter and --seed, which scripts may have. */
	{ "a", required_argument, NULL, OPTION_ADDRESS },
	{ "ad", required_argument, NULL, OPTION_ADDRESS },
	{ "s", no_argument, NULL, OPTION_STATS },
	{ 0 },
};

static int take_device_option(struct settings *settings, int option, struct reason *reason)
{
	switch (option) {
	case OPTION_NETDEV:
		return settings_add_netdev(settings, optarg, reason);
	case OPTION_BOND:
		return settings_set_bond(settings, optarg, reason);
	case OPTION_ADDRESS:
		return settings_set_address(settings, optarg, reason);
	case OPTION_ADAPTER:
		return settings_set_adapter(settings, optarg, reason);
	case OPTION_LIMIT:
		return settings_add_limit(settings, optarg, reason);
	case OPTION_FAULT:
		if (*control_host() && !settings->hosts.count)
			return because(
				reason, EINVAL,
				"a cluster takes it only at its start, with --hosts; for a running one, use `uroce fault add --host %.40s %.100s`",
				control_host(), optarg);
		return settings_add_fault(settings, optarg, reason);
	default:
		return settings_set_seed(settings, optarg, reason);
	}
}

static int add_expectation(struct conditions *expectations, struct reason *reason)
{
	int error = conditions_add(expectations, optarg, reason);

	if (!error && expectations->items[expectations->count - 1].subject == SUBJECT_LISTENING)
		return because(
			reason, EINVAL,
			"a command that has ended listens no more; use `uroce wait` for that");
	return error;
}

static int take_run_option(struct device_options *options, int option, struct reason *reason)
{
	switch (option) {
	case OPTION_STATS:
		options->stats = true;
		return 0;
	case OPTION_EXPECT:
		return add_expectation(&options->expectations, reason);
	case OPTION_REPORT:
		if (options->report)
			return because(reason, EINVAL, "it is repeated; name one file");
		options->report = optarg;
		return 0;
	case OPTION_CHECK:
		return checks_parse(optarg, &options->checks, reason);
	case OPTION_TRACE:
		options->trace = optarg ? optarg : "";
		return 0;
	case OPTION_MOUNT:
		options->mount = true;
		return 0;
	default:
		return -EINVAL;
	}
}

static int take_option(struct device_options *options, const struct option *option,
		       struct reason *reason)
{
	if (option->val == OPTION_HOSTS || option->val == OPTION_HOST)
		return 0;
	if (option->val < OPTION_STATS) {
		options->given = true;
		return take_device_option(&options->settings, option->val, reason);
	}
	if (options->run_option_count == MAX_RUN_OPTIONS)
		return because(reason, EINVAL, "there are too many options; repeat fewer");
	options->run_options[options->run_option_count++] =
		(struct run_option){ option->name, optarg, option->has_arg == optional_argument };
	return take_run_option(options, option->val, reason);
}

/* Rules may name hosts, so these two options are read ahead of the others. */
static int parse_hosts(int argc, char **argv, struct device_options *options)
{
	struct reason reason;
	int option;

	optind = 0;
	while ((option = getopt_long(argc, argv, "+:", long_options, NULL)) >= OPTION_NETDEV) {
		options->given |= option == OPTION_HOSTS;
		if ((option == OPTION_HOSTS &&
		     settings_add_hosts(&options->settings, optarg, &reason)) ||
		    (option == OPTION_HOST && host_option_set(optarg, &reason))) {
			fail("%s%s", option == OPTION_HOSTS ? "--hosts: " : "", reason.text);
			return -EINVAL;
		}
	}
	optind = 0;
	return 0;
}

int device_options_parse(int argc, char **argv, struct device_options *options)
{
	struct reason reason;
	int option, index;

	memset(options, 0, sizeof(*options));
	settings_init(&options->settings);
	if (parse_hosts(argc, argv, options))
		return -EINVAL;
	while ((option = getopt_long(argc, argv, "+:", long_options, &index)) != -1) {
		if (option < OPTION_NETDEV) {
			option_error(option, argv);
			return -EINVAL;
		}
		if (take_option(options, &long_options[index], &reason)) {
			fail("--%s: %s", long_options[index].name, reason.text);
			return -EINVAL;
		}
	}
	if (!settings_check(&options->settings, &reason))
		return optind;
	fail("%s", reason.text);
	return -EINVAL;
}

bool device_option_takes_value(const char *argument)
{
	if (strncmp(argument, "--", 2) != 0 || strchr(argument, '='))
		return false;
	for (const struct option *option = long_options; option->name; option++)
		if (!strcmp(option->name, argument + 2))
			return option->has_arg == required_argument;
	return true; /* abbreviated or unknown */
}

static bool takes_list(const char *argument)
{
	size_t length = strcspn(argument, "=");

	return length == strlen("--fault") &&
	       (!strncmp(argument, "--fault", length) || !strncmp(argument, "--limit", length));
}

/* Lower case only, so that a variable in front of the command is not taken for one. */
static bool is_list_item(const char *argument)
{
	size_t length = strspn(argument, "abcdefghijklmnopqrstuvwxyz_");

	return length && argument[length] == '=';
}

int device_options_join_lists(int argc, char **argv)
{
	for (int i = 1; i < argc && argv[i][0] == '-' && strcmp(argv[i], "--") != 0; i++) {
		bool is_list = takes_list(argv[i]);

		i += i + 1 < argc && argv[i + 1][0] != '-' && device_option_takes_value(argv[i]);
		/* The kernel lays the arguments end to end, so a space in between joins two. */
		while (is_list && i + 1 < argc && is_list_item(argv[i + 1]) &&
		       argv[i + 1] == argv[i] + strlen(argv[i]) + 1) {
			argv[i + 1][-1] = ' ';
			argc--;
			memmove(&argv[i + 1], &argv[i + 2], (argc - i) * sizeof(*argv));
		}
	}
	return argc;
}
