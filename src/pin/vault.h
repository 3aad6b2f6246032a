/*
 * The vault: mappings of ours that take in registered pages which the program gives up. It calls
 * the kernel past libc's mmap(), where others' hooks may be at work. The caller serialises.
 */
#pragma once

#include "base/intervals.h"

enum vault_way {
	VAULT_SHARE, /* what is shared, and copy what is private */
	VAULT_TAKE,  /* may also empty private pages, for a call that is sure to drop them */
	VAULT_COPY,  /* even what is shared, for a call that empties the file itself */
};

/* Returns inaccessible address space, or an empty span. */
struct span vault_reserve(size_t length);
/* Makes what is in these pages accessible at `to`, within a reservation, as far as it can. */
void vault_keep(struct span pages, uintptr_t to, enum vault_way way);
void vault_release(struct span span);
/* Zeroed memory for good, or NULL. */
void *vault_allocate(size_t length);
