/* The verbs and rdma_cm calls by name. */
#pragma once

#include "base/util.h"

enum call_name {
	CALL_ANY,
#define CALL(name, ...) CALL_##name,
#include "device/calls.def"
#undef CALL
	CALL_NAMES
};

enum call_traits {
	CALL_RELEASES = 1, /* if it fails, its object stays */
	CALL_POLLS = 2,	   /* how often a program calls it depends on timing */
};

struct call_info {
	const char *name;
	int error; /* the likeliest errno; 0 if it cannot fail */
	enum call_traits traits;
};

extern const struct call_info call_infos[CALL_NAMES];
