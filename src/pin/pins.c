#include "pin/pins.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/fd.h"
#include "base/lock.h"

uint32_t pins_displaced;

static struct {
	pid_t pid; /* 0 until started */
	/*
	 * Changing the extents takes both locks, and reading them either. Only the first is held
	 * over a system call, which may wait for a userfaultfd's reader, and so for its munmap().
	 */
	struct lock pages_lock, table_lock;
	const struct pins_owner *owner;
	struct extents extents;
	struct extent **first; /* of each region, by the index of its key's entry */
} pins;

/* Our own system calls, and those of a signal handler, go straight to the kernel meanwhile. */
static THREAD_LOCAL volatile sig_atomic_t locks_held;

static void lock(struct lock *which)
{
	locks_held++;
	lock_take(which);
}

static void unlock(struct lock *which)
{
	lock_release(which);
	locks_held--;
}

/* A child has none of its parent's regions. */
static void forget_all(void)
{
	memset(&pins, 0, sizeof(pins));
	pins_displaced = 0;
}

static void watch_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_all);
}

bool pins_are_started(void)
{
	return load_acquire(&pins.pid);
}

void pins_start(const struct pins_owner *owner)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_forks);
	pins.owner = owner;
	pins.first = vault_allocate(KEY_SLOTS * sizeof(void *));
	if (pins.first)
		store_release(&pins.pid, getpid());
}

static struct extent **first_extent(const struct key_entry *region)
{
	return &pins.first[region - pins.owner->keys->entries];
}

int pins_add(struct key_entry *region)
{
	uintptr_t page = getpagesize();
	struct span pages = { region->address & -page,
			      align_up(region->address + region->length, page) };
	struct extent *extent;

	/* libfabric's userfaultfd takes pinned pages to be present, and answers no read fault. */
	if (pins.owner->keeps_pages)
		raw_syscall(SYS_madvise, pages.start, span_length(pages), MADV_POPULATE_READ);
	lock(&pins.pages_lock);
	lock(&pins.table_lock);
	extent = *first_extent(region) = extents_add(&pins.extents, region, pages);
	unlock(&pins.table_lock);
	unlock(&pins.pages_lock);
	return extent ? 0 : -ENOMEM;
}

/* Regions that overlapped share their pages in the vault too. */
static void release_unused(struct span vault)
{
	while (!span_is_empty(vault)) {
		struct span used = intervals_first_covered(&pins.extents.by_address, vault);

		vault_release((struct span){ vault.start, used.start });
		vault.start = used.end;
	}
}

void pins_remove(struct key_entry *region)
{
	if (!pins_are_started())
		return;
	lock(&pins.pages_lock);
	for (struct extent *extent; (extent = *first_extent(region));) {
		struct span pages = extent->pages.span;
		bool in_vault = extent->whereabouts == PAGES_IN_VAULT;

		*first_extent(region) = extent->next;
		lock(&pins.table_lock);
		extents_remove(&pins.extents, extent);
		unlock(&pins.table_lock);
		if (in_vault)
			release_unused(pages);
	}
	if (exchange(&region->displaced, false))
		fetch_add(&pins_displaced, -1);
	unlock(&pins.pages_lock);
}

static const struct key_entry *region_of(const struct key_entry *entry)
{
	return entry->kind == KEY_MR ? entry
				     : &pins.owner->keys->entries[entry->parent % KEY_SLOTS];
}

static bool is_displaced(const struct key_entry *entry)
{
	return load_relaxed(&region_of(entry)->displaced);
}

static size_t locate(const struct key_entry *region, struct span bytes, void **place)
{
	const struct extent *extent = *first_extent(region);

	while (extent && extent_registered_span(extent).end <= bytes.start)
		extent = extent->next;
	if (!extent || extent->whereabouts == PAGES_LOST)
		return 0;
	*place = u64_to_pointer(extent->pages.span.start + (bytes.start - extent->registered));
	return span_length(span_intersect(bytes, extent_registered_span(extent)));
}

size_t pins_locate(uint32_t key, const void *address, size_t length, void **place)
{
	const struct key_entry *entry;

	*place = (void *)address;
	if (!pins.owner->keeps_pages)
		return length;
	entry = key_find(pins.owner->keys, key);
	if (!entry || !is_displaced(entry))
		return entry ? length : 0;
	lock(&pins.pages_lock);
	length = locate(region_of(entry),
			(struct span){ (uintptr_t)address, (uintptr_t)address + length }, place);
	unlock(&pins.pages_lock);
	return length;
}

/* A file that is mapped again where it was has brought the very same pages back. */
static bool has_returned(const struct extent *extent, uintptr_t address)
{
	struct mapping mapping;

	return extent->replacement.backing.shared && !maps_find(address, &mapping) &&
	       mapping.start <= address &&
	       backing_equal(&mapping.backing, &extent->replacement.backing);
}

static bool find_replacement(const struct key_entry *entry, uint64_t iova, uint64_t length,
			     struct replacement *found)
{
	uintptr_t address = entry->address + (iova - entry->iova);
	const struct extent *extent;

	lock(&pins.pages_lock);
	for (extent = *first_extent(region_of(entry)); extent; extent = extent->next) {
		struct span used = span_intersect(extent_registered_span(extent),
						  (struct span){ address, address + length });

		if (!span_is_empty(used) && !extent_is_in_place(extent) &&
		    !has_returned(extent, used.start)) {
			*found = extent->replacement;
			break;
		}
	}
	unlock(&pins.pages_lock);
	return extent;
}

static const struct key_entry *find_displaced(uint32_t key)
{
	const struct key_entry *entry =
		pins_any_displaced() ? key_find(pins.owner->keys, key) : NULL;

	return entry && is_displaced(entry) ? entry : NULL;
}

bool pins_find_replacement(uint32_t key, uint64_t iova, uint64_t length, struct replacement *found)
{
	const struct key_entry *entry = find_displaced(key);

	return entry && find_replacement(entry, iova, length, found);
}

void pins_note_peer_access(uint32_t key, uint64_t iova, uint64_t length)
{
	const struct key_entry *entry = pins.owner->on_peer_access ? find_displaced(key) : NULL;
	struct replacement found;

	if (entry && find_replacement(entry, iova, length, &found))
		pins.owner->on_peer_access(region_of(entry)->key, &found);
}

/* From the first registered page of the span to its last. */
static struct span registered_part(struct span span)
{
	struct span part = intervals_first_covered(&pins.extents.by_address, span), next = part;

	while (!span_is_empty(next)) {
		part.end = span.start = next.end;
		next = intervals_first_covered(&pins.extents.by_address, span);
	}
	return part;
}

static struct span first_registered_part(const struct memory_change *change)
{
	const struct span spans[] = { change->dropped[0], change->dropped[1], change->moved };
	struct span part = { 0 };

	lock(&pins.table_lock);
	for (size_t i = 0; i < ARRAY_SIZE(spans) && span_is_empty(part); i++)
		part = registered_part(spans[i]);
	unlock(&pins.table_lock);
	return part;
}

static bool is_all_shared(struct span span)
{
	struct mapping mapping;

	while (!span_is_empty(span) && !maps_find(span.start, &mapping) && mapping.backing.shared)
		span.start = mapping.end;
	return span_is_empty(span);
}

/* MADV_COLD fails wherever MADV_DONTNEED may, as on locked pages, and changes no byte. */
static bool can_discard(struct span span)
{
	return !raw_syscall(SYS_madvise, span.start, span_length(span), MADV_COLD);
}

/* A handler would find the device stopped, and its own unmapping would go unseen. */
static uint64_t block_signals(void)
{
	const uint64_t synchronous = 1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1) |
				     1UL << (SIGTRAP - 1) | 1UL << (SIGSYS - 1);
	uint64_t signals = ~synchronous, before = 0;

	raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &before, sizeof(signals));
	return signals & ~before;
}

static void unblock_signals(uint64_t signals)
{
	raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, NULL, sizeof(signals));
}

/* From now on every access to these regions, also a peer's, asks pins_locate(). */
static void displace_regions(struct span span)
{
	for (struct extent *extent = NULL; (extent = extents_next(&pins.extents, span, extent));) {
		if (exchange(&extent->region->displaced, true))
			continue;
		fetch_add(&pins_displaced, 1);
		pins.owner->revoke(extent->region->key);
	}
}

/* Returns the place in the vault, or an empty span. */
static struct span keep(const struct memory_change *change, struct span kept)
{
	struct span vault = vault_reserve(span_length(kept)), rest = kept, pages;

	if (span_is_empty(vault) || spans_overlap(vault, change->dropped[0]) ||
	    spans_overlap(vault, change->dropped[1])) {
		vault_release(vault);
		return (struct span){ 0 };
	}
	while (!span_is_empty(pages = intervals_first_covered(&pins.extents.by_address, rest))) {
		vault_keep(pages, vault.start + (pages.start - kept.start), change->way);
		rest.start = pages.end;
	}
	return vault;
}

bool pins_begin_change(struct memory_change *change)
{
	struct mapping mapping = { 0 };
	struct span concerned;

	/* A child may get here before forget_all(), with the locks as other threads left them. */
	if (locks_held || load_acquire(&pins.pid) != getpid() ||
	    span_is_empty(concerned = first_registered_part(change)) ||
	    (change->discards && is_all_shared(concerned)))
		return false;
	if (change->discards && can_discard(change->dropped[0]))
		change->way = VAULT_TAKE;
	maps_find(concerned.start, &mapping);
	mapping.backing.shared &= change->way != VAULT_COPY; /* those pages never return */
	change->replacement =
		(struct replacement){ .call = change->call, .backing = mapping.backing };
	if (pins.owner->observes)
		change->replacement.stack = stack_here();
	change->blocked_signals = block_signals();
	change->paused = pins.owner->pause();
	lock(&pins.pages_lock);
	displace_regions(change->moved);
	for (size_t i = 0; i < ARRAY_SIZE(change->dropped); i++) {
		change->kept[i] = registered_part(change->dropped[i]);
		displace_regions(change->kept[i]);
		change->vaults[i] = pins.owner->keeps_pages && !span_is_empty(change->kept[i])
					    ? keep(change, change->kept[i])
					    : (struct span){ 0 };
	}
	if (change->way != VAULT_TAKE)
		return true;
	pins_end_change(change, true, 0); /* the call is sure to work, so nobody need wait for it */
	return false;
}

static void move_extents(struct span from, uintptr_t to, enum whereabouts whereabouts,
			 const struct replacement *cause)
{
	lock(&pins.table_lock);
	extents_move(&pins.extents, from, to, whereabouts, cause);
	unlock(&pins.table_lock);
}

void pins_end_change(struct memory_change *change, bool happened, uintptr_t result)
{
	for (size_t i = 0; i < ARRAY_SIZE(change->dropped); i++) {
		struct span vault = change->vaults[i];

		if (happened)
			move_extents(change->kept[i], vault.start,
				     span_is_empty(vault) ? PAGES_LOST : PAGES_IN_VAULT,
				     &change->replacement);
		release_unused(vault);
	}
	if (happened && result != change->moved.start)
		move_extents(change->moved, result, PAGES_MAPPED, &change->replacement);
	unlock(&pins.pages_lock);
	pins.owner->resume(change->paused);
	unblock_signals(change->blocked_signals);
}
