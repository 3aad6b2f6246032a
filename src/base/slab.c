#include "base/slab.h"

#include <stdlib.h>

#include "base/memory.h"

#define GRAIN 64
#define LARGEST (64 * KIB) /* beside anything larger, a header's page is little */
#define CHUNK MIB

/* Each store leaves these whole, since another thread may fork at any moment. */
static void *free_blocks[LARGEST / GRAIN + 1];
static char *chunk;
static size_t chunk_left;

static void *carve(size_t size)
{
	if (chunk_left < size) {
		char *fresh = memory_reserve(CHUNK);

		if (!fresh)
			return NULL;
		store_release(&chunk_left, 0);
		store_release(&chunk, fresh);
		store_release(&chunk_left, CHUNK);
	}
	store_release(&chunk_left, chunk_left - size);
	return chunk + chunk_left;
}

static size_t grains_for(size_t size)
{
	return align_up(max_u64(size, 1), GRAIN) / GRAIN;
}

void *slab_alloc(size_t size)
{
	void **block;

	if (size > LARGEST)
		return malloc(size);
	block = free_blocks[grains_for(size)];
	if (!block)
		return carve(grains_for(size) * GRAIN);
	store_release(&free_blocks[grains_for(size)], *block);
	return block;
}

void slab_free(void *block, size_t size)
{
	if (!block || size > LARGEST) {
		free(block);
		return;
	}
	*(void **)block = free_blocks[grains_for(size)];
	store_release(&free_blocks[grains_for(size)], block);
}
