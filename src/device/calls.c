#include "device/calls.h"

const struct call_info call_infos[CALL_NAMES] = {
	{ "any", EIO, 0 },
#define CALL(name, error, traits) { #name, error, traits },
#include "device/calls.def"
#undef CALL
};
