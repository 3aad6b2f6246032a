#include "transport/ring.h"

#include "base/slab.h"

static size_t storage_size(const struct ring *ring)
{
	return ((size_t)ring->mask + 1) * ring->stride;
}

int ring_init(struct ring *ring, uint32_t entries, size_t entry_size)
{
	*ring = (struct ring){ .mask = (1U << log2_ceil((uint64_t)entries + 1)) - 1,
			       .stride = align_up(entry_size, 16) };
	ring->capacity = ring->mask;
	ring->entries = slab_alloc(storage_size(ring));
	return ring->entries ? 0 : -ENOMEM;
}

void ring_free(struct ring *ring)
{
	slab_free(ring->entries, storage_size(ring));
	ring->entries = NULL;
}

void ring_swap_storage(struct ring *ring, struct ring *spare)
{
	char *entries = ring->entries;
	uint32_t mask = ring->mask;

	for (uint32_t i = ring->consumer; i != ring->producer; i++)
		memcpy(ring_entry(spare, i), ring_entry(ring, i), ring->stride);
	ring->entries = spare->entries;
	ring->capacity = ring->mask = spare->mask;
	spare->entries = entries;
	spare->mask = mask;
}
