/*
 * Where the pages of each region are. A region begins as one extent, which is cut wherever some of
 * its pages leave their address. Nothing here calls malloc(), and the caller serialises.
 */
#pragma once

#include "base/intervals.h"
#include "base/maps.h"
#include "base/stack.h"
#include "device/keys.h"

/* The call that took pages away from the address at which they were registered. */
struct replacement {
	const char *call; /* as the kernel knows it: free() is "munmap", "brk" or "madvise" */
	const struct stack *stack; /* NULL unless the checker is on */
	struct backing backing;	   /* that the pages had */
};

enum whereabouts {
	PAGES_MAPPED, /* by the program, though maybe elsewhere by now */
	PAGES_IN_VAULT,
	PAGES_LOST,
};

struct extent {
	struct interval pages; /* where they are now, and in the table unless they are lost */
	uintptr_t registered;  /* the address that the first of them had then */
	enum whereabouts whereabouts;
	struct key_entry *region;
	struct extent *next; /* of the region, by rising `registered` */
	struct replacement replacement;
};

/* Zero is empty. */
struct extents {
	struct intervals by_address;
	struct extent *spare;
};

/* Returns a region's first extent, or NULL if memory has run out. */
struct extent *extents_add(struct extents *table, struct key_entry *region, struct span pages);
/* Only for a region that goes altogether. */
void extents_remove(struct extents *table, struct extent *extent);
/* The pages of that span now begin at `to`, which lies outside it. */
void extents_move(struct extents *table, struct span from, uintptr_t to,
		  enum whereabouts whereabouts, const struct replacement *cause);

static inline struct extent *extents_next(const struct extents *table, struct span span,
					  const struct extent *after)
{
	struct interval *found =
		intervals_next(&table->by_address, span, after ? &after->pages : NULL);

	return found ? container_of(found, struct extent, pages) : NULL;
}

static inline struct span extent_registered_span(const struct extent *extent)
{
	return (struct span){ extent->registered,
			      extent->registered + span_length(extent->pages.span) };
}

static inline bool extent_is_in_place(const struct extent *extent)
{
	return extent->whereabouts == PAGES_MAPPED &&
	       extent->pages.span.start == extent->registered;
}
