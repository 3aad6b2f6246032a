/* Tells whether a buffer has changed, at the speed of reading it. */
#pragma once

#include "base/util.h"

/* Continues `*sum`. Returns -EFAULT if the memory is not there. */
int checksum_add(uint64_t *sum, const void *data, size_t length);
