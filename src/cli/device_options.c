#include "cli/device_options.h"

#include <getopt.h>

#include "cli/cli.h"
#include "fault/parse.h"

enum {
	OPTION_NETDEV = 256,
	OPTION_BOND,
	OPTION_ADDRESS,
	OPTION_ADAPTER,
	OPTION_LIMIT,
	OPTION_FAULT,
	OPTION_MOUNT,
	OPTION_STATS
};

static const struct option long_options[] = {
	{ "netdev", required_argument, NULL, OPTION_NETDEV },
	{ "bond", required_argument, NULL, OPTION_BOND },
	{ "address", required_argument, NULL, OPTION_ADDRESS },
	{ "adapter", required_argument, NULL, OPTION_ADAPTER },
	{ "limit", required_argument, NULL, OPTION_LIMIT },
	{ "fault", required_argument, NULL, OPTION_FAULT },
	{ "mount", no_argument, NULL, OPTION_MOUNT },
	{ "stats", no_argument, NULL, OPTION_STATS },
	{ 0 },
};

static int (*const parsers[])(struct settings *, const char *, struct reason *) = {
	settings_add_netdev,  settings_set_bond,  settings_set_address,
	settings_set_adapter, settings_add_limit, settings_add_fault,
};

int device_options_parse(int argc, char **argv, struct device_options *options)
{
	struct reason reason;
	int option;

	memset(options, 0, sizeof(*options));
	settings_init(&options->settings);
	while ((option = getopt_long(argc, argv, "+:", long_options, NULL)) != -1) {
		if (option < OPTION_NETDEV) {
			option_error(option, argv);
			return -EINVAL;
		}
		if (option == OPTION_STATS) {
			options->stats = true;
			continue;
		}
		if (option == OPTION_MOUNT) {
			options->mount = true;
			continue;
		}
		options->given = true;
		if (parsers[option - OPTION_NETDEV](&options->settings, optarg, &reason)) {
			fail("--%s: %s", long_options[option - OPTION_NETDEV].name, reason.text);
			return -EINVAL;
		}
	}
	if (!settings_check(&options->settings, &reason))
		return optind;
	fail("%s", reason.text);
	return -EINVAL;
}
