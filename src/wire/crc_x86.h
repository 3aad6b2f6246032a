/* The methods that multiply without carries, by the width of their vectors. */
#pragma once

#include "wire/crc.h"

extern const struct crc_method crc_x86_128, crc_x86_256, crc_x86_512;
