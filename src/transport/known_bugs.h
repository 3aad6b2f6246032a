/* Applications' own bugs, which would otherwise look like the device's. */
#pragma once

#include "base/util.h"

/* Advice that names the application's setting, or NULL if the refused READ is no known bug. */
const char *known_bug_in_read(uint32_t rkey, uint64_t address) COLD;
