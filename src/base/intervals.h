/* Sets of address ranges that may overlap, searched in logarithmic time. They allocate nothing. */
#pragma once

#include "base/util.h"

/* From `start` up to, but without, `end`. */
struct span {
	uintptr_t start, end;
};

struct interval {
	struct span span; /* must not change while it is in a set */
	struct interval *children[2];
	uintptr_t furthest_end; /* of itself and all below it */
};

/* Zero is empty. */
struct intervals {
	struct interval *root;
};

static inline bool span_is_empty(struct span span)
{
	return span.start >= span.end;
}

static inline size_t span_length(struct span span)
{
	return span.end - span.start;
}

static inline struct span span_intersect(struct span a, struct span b)
{
	return (struct span){ max_u64(a.start, b.start), min_u64(a.end, b.end) };
}

static inline bool spans_overlap(struct span a, struct span b)
{
	return !span_is_empty(span_intersect(a, b));
}

void intervals_add(struct intervals *set, struct interval *interval);
void intervals_remove(struct intervals *set, struct interval *interval);
/* The next that overlaps the span, in the order of their starts. With NULL, the first. */
struct interval *intervals_next(const struct intervals *set, struct span span,
				const struct interval *after);
/* The first part of the span that intervals cover without a gap. Empty if there is none. */
struct span intervals_first_covered(const struct intervals *set, struct span span);
