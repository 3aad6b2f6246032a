#include "transport/ring.h"

#include "base/slab.h"

static size_t storage_size(const struct ring *ring)
{
	return ((size_t)ring->mask + 1) * ring->stride;
}

int ring_init_from(struct ring *ring, uint32_t entries, size_t entry_size,
		   const struct ring_allocator *allocator)
{
	void *given = NULL;

	*ring = (struct ring){ .mask = (1U << log2_ceil((uint64_t)entries + 1)) - 1,
			       .stride = align_up(entry_size, 16) };
	ring->capacity = ring->mask;
	if (allocator && allocator->alloc(allocator, storage_size(ring), &given))
		return -ENOMEM;
	ring->allocator = given ? allocator : NULL;
	ring->entries = given ? given : slab_alloc(storage_size(ring));
	return ring->entries ? 0 : -ENOMEM;
}

int ring_init(struct ring *ring, uint32_t entries, size_t entry_size)
{
	return ring_init_from(ring, entries, entry_size, NULL);
}

void ring_free(struct ring *ring)
{
	if (ring->allocator)
		ring->allocator->free(ring->allocator, ring->entries);
	else
		slab_free(ring->entries, storage_size(ring));
	ring->allocator = NULL;
	ring->entries = NULL;
}

void ring_swap_storage(struct ring *ring, struct ring *spare)
{
	const struct ring_allocator *allocator = ring->allocator;
	char *entries = ring->entries;
	uint32_t mask = ring->mask;

	for (uint32_t i = ring->consumer; i != ring->producer; i++)
		memcpy(ring_entry(spare, i), ring_entry(ring, i), ring->stride);
	ring->entries = spare->entries;
	ring->capacity = ring->mask = spare->mask;
	ring->allocator = spare->allocator;
	spare->allocator = allocator;
	spare->entries = entries;
	spare->mask = mask;
}
