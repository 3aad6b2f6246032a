#include "pin/vault.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "base/guard.h"
#include "base/maps.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4 /* Linux 5.7 */
#endif

/* Copies merge into one mapping and moved pages do not, and a process may have only so many. */
#define SMALLEST_MOVE (256 * KIB)

/*
 * In a hole that the program has just made, the vault would keep it from getting that address
 * again, and so hide a stale registration. The kernel fills downwards from the libraries.
 */
static uintptr_t choose_address(size_t length)
{
	static uintptr_t used;
	uintptr_t base = align_up((uintptr_t)&used / 2, MIB), address = base + used;

	used = (used + align_up(length, getpagesize())) % align_up(base / 4, MIB);
	return address;
}

struct span vault_reserve(size_t length)
{
	long start = raw_syscall(SYS_mmap, choose_address(length), length, PROT_NONE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);

	return start < 0 ? (struct span){ 0 } : (struct span){ start, start + length };
}

static bool protect(uintptr_t start, size_t length, int protection)
{
	return !raw_syscall(SYS_mprotect, start, length, protection);
}

static bool remap(struct span pages, size_t old_length, int flags, uintptr_t to)
{
	if (raw_syscall(SYS_mremap, pages.start, old_length, span_length(pages),
			(long)(MREMAP_MAYMOVE | MREMAP_FIXED | flags), to) < 0)
		return false;
	protect(to, span_length(pages), PROT_READ | PROT_WRITE); /* a file may be read-only */
	return true;
}

struct copy {
	struct span from;
	char *to;
};

/* Pages of zeroes are left out, so that what was never touched takes no memory now. */
static void run_copy(void *argument)
{
	const struct copy *copy = argument;
	size_t page = getpagesize();

	for (size_t offset = 0; offset < span_length(copy->from); offset += page) {
		const char *from = u64_to_pointer(copy->from.start + offset);

		if (*from || memcmp(from, from + 1, page - 1) != 0)
			memcpy(copy->to + offset, from, page);
	}
}

/* The old address stays mapped, so that no other thread gets it before the program's call. */
static bool hand_over(struct span pages, bool shared, uintptr_t to, enum vault_way way)
{
	if (shared)
		return way != VAULT_COPY && remap(pages, 0, 0, to);
	return way == VAULT_TAKE && span_length(pages) >= SMALLEST_MOVE &&
	       remap(pages, span_length(pages), MREMAP_DONTUNMAP, to);
}

/* Nobody else can reach private pages once they are unmapped, so a copy is as good as they are. */
static void copy_over(struct span pages, uintptr_t to)
{
	size_t length = span_length(pages);

	/* A failed mremap() may have unmapped its target. */
	if (raw_syscall(SYS_mmap, to, length, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0L) >= 0 &&
	    guard_call(run_copy, &(struct copy){ pages, u64_to_pointer(to) }))
		protect(to, length, PROT_NONE);
}

void vault_keep(struct span pages, uintptr_t to, enum vault_way way)
{
	for (struct span rest = pages, part; !span_is_empty(rest); rest.start = part.end) {
		struct mapping mapping;
		uintptr_t place;

		if (maps_find(rest.start, &mapping))
			mapping = (struct mapping){ .start = rest.start, .end = rest.end };
		part = span_intersect(rest, (struct span){ mapping.start, mapping.end });
		if (span_is_empty(part))
			return;
		place = to + (part.start - pages.start);
		if (!hand_over(part, mapping.backing.shared, place, way))
			copy_over(part, place);
	}
}

void vault_release(struct span span)
{
	if (!span_is_empty(span))
		raw_syscall(SYS_munmap, span.start, span_length(span));
}

void *vault_allocate(size_t length)
{
	struct span span = vault_reserve(length);

	if (!span_is_empty(span) && protect(span.start, length, PROT_READ | PROT_WRITE))
		return u64_to_pointer(span.start);
	vault_release(span);
	return NULL;
}
