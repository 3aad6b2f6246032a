/*
 * Memory that is not resident until it is used. malloc() writes a header beside each block, so that
 * thousands of idle queues would each take their whole size. The caller serialises all calls.
 */
#pragma once

#include "base/util.h"

/* The block is not zeroed. Returns NULL if there is no memory. */
void *slab_alloc(size_t size);
/* Keeps a small block for the next of its size. Does nothing to NULL. */
void slab_free(void *block, size_t size);
