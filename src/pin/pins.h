/*
 * An adapter pins a region's pages, and goes on using them whatever is later mapped at their
 * address. This follows the pages of the process's regions, to do the same or to tell the checker.
 */
#pragma once

#include "pin/extents.h"
#include "pin/vault.h"

typedef void pins_report_fn(uint32_t region_key, const struct replacement *replacement);

struct pins_owner {
	struct key_table *keys;
	bool keeps_pages;		/* otherwise a region reaches whatever is at its address */
	bool observes;			/* replacements get their stacks */
	pins_report_fn *on_peer_access; /* to pages that were replaced; may be NULL */
	/* Stops all access to registered memory in this process. Returns what `resume` needs. */
	uint32_t (*pause)(void);
	void (*resume)(uint32_t paused);
	/* Waits until no other process is copying with the key. */
	void (*revoke)(uint32_t key);
};

/* Regions that are `displaced`. While there is none, every address is what it seems. */
extern uint32_t pins_displaced __attribute__((visibility("hidden")));

static inline bool pins_any_displaced(void)
{
	return unlikely(load_relaxed(&pins_displaced));
}

/* Keeps `owner`. It has no effect without memory, and none in a forked child. */
void pins_start(const struct pins_owner *owner);
bool pins_are_started(void);
/* Faults the pages in, if they are to be kept. Returns -ENOMEM. */
int pins_add(struct key_entry *region);
/* No access by the key may be under way. Does nothing for one that was not added. */
void pins_remove(struct key_entry *region);

/*
 * Finds the bytes that a region or window knows by this address. Returns how many of them lie
 * together at `*place`, or 0 if they are lost.
 */
size_t pins_locate(uint32_t key, const void *address, size_t length, void **place);
/* Whether any of these bytes have been unmapped or moved since they were registered. */
bool pins_find_replacement(uint32_t key, uint64_t iova, uint64_t length, struct replacement *found);
void pins_note_peer_access(uint32_t key, uint64_t iova, uint64_t length);

/* What a system call is about to do to the address space. */
struct memory_change {
	const char *call;
	struct span dropped[2]; /* these pages leave the process */
	struct span moved;	/* these go to the address that it returns */
	enum vault_way way;
	bool discards; /* MADV_DONTNEED, under which shared mappings keep their pages */

	/* For the next two functions. */
	struct span kept[2], vaults[2];
	struct replacement replacement;
	uint32_t paused;
	uint64_t blocked_signals;
};

/* Comes before the call. Returns whether the change has to be ended after it. */
bool pins_begin_change(struct memory_change *change);
void pins_end_change(struct memory_change *change, bool happened, uintptr_t result);
