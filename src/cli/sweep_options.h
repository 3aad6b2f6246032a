/* The command line of `uroce sweep`. */
#pragma once

#include "cli/device_options.h"

enum fault_family {
	FAMILY_CALLS,
	FAMILY_MESSAGES,
	FAMILY_CONNECTIONS,
	FAULT_FAMILIES
};

struct sweep_options {
	uint32_t families; /* a bit for each */
	uint64_t timeout;  /* 0 unless given */
	uint64_t jobs;
	bool json;
	struct device_options devices;
	char **run_options; /* those that each `uroce run` gets, as they were typed */
	size_t run_option_count;
	char *adopted; /* holds the words of those that the command asked for */
	char **command;
};

extern const char *const fault_family_names[FAULT_FAMILIES];

/* Returns -EINVAL, having said why. */
int sweep_options_parse(int argc, char **argv, struct sweep_options *options);
/* Adds device options, which are separated by spaces. Returns -EINVAL, having said why. */
int sweep_options_adopt(struct sweep_options *options, const char *words);
void sweep_options_free(struct sweep_options *options);
/* The arguments of the `uroce run` with that rule, or with none. The caller frees the array. */
char **sweep_arguments(const struct sweep_options *options, const char *rule);
