/* Replacing a function by a jump at its entry, which also catches its own library's calls. */
#pragma once

#include "base/util.h"

/* Whether the entry holds such a jump: ours, or one of the kinds that UCX and libfabric write. */
bool patch_is_present(const void *function);
/* The function cannot be called any more, so the replacement must do all of its work. */
int patch_divert(void *function, const void *replacement);
