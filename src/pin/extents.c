#include "pin/extents.h"

#include "pin/vault.h"

#define EXTENTS_PER_CHUNK 256

static void make_spare(struct extents *table, struct extent *extent)
{
	extent->next = table->spare;
	table->spare = extent;
}

static struct extent *allocate(struct extents *table)
{
	struct extent *extent = table->spare;

	if (extent) {
		table->spare = extent->next;
		return extent;
	}
	extent = vault_allocate(EXTENTS_PER_CHUNK * sizeof(*extent));
	for (int i = 1; extent && i < EXTENTS_PER_CHUNK; i++)
		make_spare(table, &extent[i]);
	return extent;
}

struct extent *extents_add(struct extents *table, struct key_entry *region, struct span pages)
{
	struct extent *extent = allocate(table);

	if (!extent)
		return NULL;
	*extent =
		(struct extent){ .pages.span = pages, .registered = pages.start, .region = region };
	intervals_add(&table->by_address, &extent->pages);
	return extent;
}

void extents_remove(struct extents *table, struct extent *extent)
{
	if (extent->whereabouts != PAGES_LOST)
		intervals_remove(&table->by_address, &extent->pages);
	make_spare(table, extent);
}

/* Cuts an extent that is out of the table, and returns the upper part, or NULL without memory. */
static struct extent *cut(struct extents *table, struct extent *lower, uintptr_t at)
{
	struct extent *upper = allocate(table);

	if (!upper)
		return NULL;
	*upper = *lower;
	upper->registered += at - lower->pages.span.start;
	upper->pages.span.start = lower->pages.span.end = at;
	lower->next = upper;
	return upper;
}

/* Takes the part within the span out of the table; more than that only if memory runs out. */
static struct extent *take_part(struct extents *table, struct extent *extent, struct span span)
{
	struct extent *upper;

	intervals_remove(&table->by_address, &extent->pages);
	if (extent->pages.span.start < span.start && (upper = cut(table, extent, span.start))) {
		intervals_add(&table->by_address, &extent->pages);
		extent = upper;
	}
	if (extent->pages.span.end > span.end && (upper = cut(table, extent, span.end)))
		intervals_add(&table->by_address, &upper->pages);
	return extent;
}

void extents_move(struct extents *table, struct span from, uintptr_t to,
		  enum whereabouts whereabouts, const struct replacement *cause)
{
	struct extent *extent;

	while ((extent = extents_next(table, from, NULL))) {
		struct span *pages;

		extent = take_part(table, extent, from);
		pages = &extent->pages.span;
		if (extent_is_in_place(extent))
			extent->replacement = *cause;
		extent->whereabouts = pages->start < from.start || pages->end > from.end
					      ? PAGES_LOST
					      : whereabouts;
		if (extent->whereabouts == PAGES_LOST)
			continue;
		pages->start += to - from.start;
		pages->end += to - from.start;
		intervals_add(&table->by_address, &extent->pages);
	}
}
