/* The options that `run` and `up` share. */
#pragma once

#include "device/settings.h"
#include "report/condition.h"

#define MAX_RUN_OPTIONS (MAX_CONDITIONS + 16)

/* An option as it was given. */
struct run_option {
	const char *name, *value;
	bool value_is_optional;
};

struct device_options {
	struct settings settings;
	bool given; /* any of them */

	/* `run` alone has the rest. */
	struct run_option run_options[MAX_RUN_OPTIONS];
	size_t run_option_count;
	bool stats, mount;
	uint32_t checks; /* a bit for each enum check */
	struct conditions expectations;
	const char *report;
	const char *trace; /* its FILE, or "" for standard error; NULL without the option */
};

/* Returns the index of the first argument that is no option, or -EINVAL, having said why. */
int device_options_parse(int argc, char **argv, struct device_options *options);
/* Makes one argument of an unquoted `--fault drop=2% seed=7`, in main()'s argv. Returns argc. */
int device_options_join_lists(int argc, char **argv);
/* Whether the argument is an option whose value is the next argument. */
bool device_option_takes_value(const char *argument);
