/* Large, sparse mappings: tables sized for their limit that cost only the pages in use. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A multiple of every page size, for offsets into shared files. */
#define MAP_GRANULE (64 * KIB)

/* These return NULL on failure. */
void *memory_reserve(size_t size);
void *memory_map(int fd, off_t offset, size_t size);
void memory_unmap(void *memory, size_t size);

/* Zeroes shared memory, and gives back the pages that it covers whole. */
void memory_discard(void *memory, size_t size);

/* Writes the range back to whatever files lie behind it. Returns -EIO if that fails. */
int memory_persist(void *memory, size_t size);

/* Returns a descriptor of our own (see fd.h) for a sparse file of that size. */
int memory_file(const char *name, off_t size);
/* The largest size that memory_file() takes. */
uint64_t memory_file_limit(void);
