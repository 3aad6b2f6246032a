/* From an address that a key has resolved to, to the pages that the region has there. */
#pragma once

#include <sys/uio.h>

#include "pin/pins.h"

/* These return -EFAULT for memory that is not there. */
int placement_store(uint32_t key, void *address, const void *from, size_t length);
/* Returns how many pieces the bytes lie in. More than `room` count as not there. */
int placement_map(uint32_t key, struct iovec bytes, struct iovec *pieces, size_t room) COLD;
