/* This process's mappings. Safe to use in a forked child. */
#pragma once

#include "base/util.h"

struct mapping {
	uintptr_t start, end;
	bool readable, writable;
	const char *name; /* may be cut short */
};

/* Visits them in order, until the function returns false. */
int maps_visit(bool (*visit)(const struct mapping *mapping, void *context), void *context);
/*
 * Returns -EFAULT if some of the range is unmapped, and -EACCES if it is protected. Of a large
 * range it faults in at most two pages for each mapping.
 */
int maps_check_range(uintptr_t start, size_t length, bool writable);
