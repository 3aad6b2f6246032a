/* The options that `run` and `up` share. */
#pragma once

#include "device/settings.h"

struct device_options {
	struct settings settings;
	bool given; /* any of them */

	/* `run` alone has the rest. */
	const char *run_option; /* the name of the first of them, if any was given */
	bool stats, mount;
	uint32_t checks; /* a bit for each enum check */
};

/* Returns the index of the first argument that is no option, or -EINVAL, having said why. */
int device_options_parse(int argc, char **argv, struct device_options *options);
/* Whether the argument is an option whose value is the next argument. */
bool device_option_takes_value(const char *argument);
