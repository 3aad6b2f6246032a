/* This process's mappings. Safe to use in a forked child. */
#pragma once

#include "base/util.h"

/* Shared mappings with equal backings show the same pages at the same addresses. */
struct backing {
	bool shared;
	uint64_t device, inode;
	uintptr_t origin; /* where the file's first byte would be */
};

struct mapping {
	uintptr_t start, end;
	bool readable, writable;
	const char *name; /* may be cut short */
	struct backing backing;
};

static inline bool backing_equal(const struct backing *a, const struct backing *b)
{
	return a->shared == b->shared && a->device == b->device && a->inode == b->inode &&
	       a->origin == b->origin;
}

/* Visits them in order, until the function returns false. */
int maps_visit(bool (*visit)(const struct mapping *mapping, void *context), void *context);
/* Finds the mapping at the address, or else the next above it, without its name. */
int maps_find(uintptr_t address, struct mapping *mapping);
/*
 * Returns -EFAULT if some of the range is unmapped, and -EACCES if it is protected. Of a large
 * range it faults in at most two pages for each mapping.
 */
int maps_check_range(uintptr_t start, size_t length, bool writable);
