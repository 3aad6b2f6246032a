#include "layout.h"

#include <stdlib.h>

static uint8_t *piece(const struct layout *layout, int index)
{
	return (uint8_t *)(uintptr_t)layout->sges[index].addr;
}

struct layout layout_create(struct ibv_mr *mr, size_t length, int pieces, uint64_t seed)
{
	struct layout layout = { .mr = mr, .length = length };
	size_t offset = GUARD_BYTES + pattern_word(seed, 0) % 64;

	layout.start = offset;
	while (length) {
		size_t part = length;

		if (layout.count + 1 < pieces)
			part = 1 + pattern_word(seed, layout.count + 1) % (length / 2 + 1);
		layout.sges[layout.count++] = region_sge(mr, offset, part);
		offset += part + GUARD_BYTES;
		length -= part;
	}
	layout.end = offset + GUARD_BYTES;
	CHECK(layout.end <= mr->length);
	layout_wipe(&layout);
	return layout;
}

void layout_wipe(const struct layout *layout)
{
	memset(layout->mr->addr, GUARD, layout->end);
}

void layout_fill(const struct layout *layout, uint64_t seed)
{
	uint8_t *whole;

	/* Spares the largest messages a second copy. */
	if (layout->count <= 1) {
		pattern_fill(region_at(layout->mr, layout->start), layout->length, seed);
		return;
	}
	whole = NOT_NULL(malloc(layout->length));
	pattern_fill(whole, layout->length, seed);
	for (size_t i = 0, done = 0; i < (size_t)layout->count; done += layout->sges[i++].length)
		memcpy(piece(layout, i), whole + done, layout->sges[i].length);
	free(whole);
}

static void check_guards(const struct layout *layout)
{
	const uint8_t *guard = layout->mr->addr;

	for (int i = 0; i < layout->count; i++) {
		filler_check(guard, piece(layout, i) - guard, GUARD);
		guard = piece(layout, i) + layout->sges[i].length;
	}
	filler_check(guard, region_at(layout->mr, layout->end) - guard, GUARD);
}

void layout_check(const struct layout *layout, size_t skip, uint64_t seed)
{
	uint8_t *whole;

	check_guards(layout);
	if (layout->count <= 1) {
		pattern_check(region_at(layout->mr, layout->start + skip), layout->length - skip,
			      seed);
		return;
	}
	whole = NOT_NULL(malloc(layout->length));
	for (size_t i = 0, done = 0; i < (size_t)layout->count; done += layout->sges[i++].length)
		memcpy(whole + done, piece(layout, i), layout->sges[i].length);
	pattern_check(whole + skip, layout->length - skip, seed);
	free(whole);
}
