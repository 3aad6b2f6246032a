/* The options that `run` and `up` share. */
#pragma once

#include "device/settings.h"

struct device_options {
	struct settings settings;
	bool given;	   /* any of them */
	bool stats, mount; /* `run` alone has these */
};

/* Returns the index of the first argument that is no option, or -EINVAL, having said why. */
int device_options_parse(int argc, char **argv, struct device_options *options);
