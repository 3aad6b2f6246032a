#include "engine/arena.h"

#include <stdlib.h>

#include "base/fd.h"
#include "base/memory.h"

#define FILE_SIZE (1ULL << 40)
#define CHUNK_SIZE (32 * MIB)

struct piece {
	struct list node;
	struct extent extent;
};

int arena_init(struct arena *arena)
{
	uint64_t size = min_u64(FILE_SIZE, memory_file_limit() & ~(CHUNK_SIZE - 1));

	*arena = (struct arena){ .fd = memory_file("uroce-rings", (off_t)size), .lowest = size };
	list_init(&arena->chunks);
	list_init(&arena->spare);
	return arena->fd < 0 ? arena->fd : 0;
}

void arena_destroy(struct arena *arena)
{
	list_for_each(chunk, &arena->chunks, struct piece, node) {
		memory_unmap(chunk->extent.memory, chunk->extent.file.size);
		free(chunk);
	}
	list_for_each(piece, &arena->spare, struct piece, node)
		free(piece);
	fd_release(&arena->fd);
}

static int add_chunk(struct arena *arena, size_t size)
{
	uint64_t offset = arena->lowest - arena->free_size - size;
	struct piece *chunk = offset < FILE_SIZE ? calloc(1, sizeof(*chunk)) : NULL;
	void *memory = chunk ? memory_map(arena->fd, (off_t)offset, size) : NULL;

	if (!memory) {
		free(chunk);
		return -ENOMEM;
	}
	chunk->extent = (struct extent){ memory, { offset, size, 0 } };
	list_append(&arena->chunks, &chunk->node);
	arena->free_start = memory;
	arena->free_size = size;
	arena->lowest = offset + size;
	return 0;
}

/*
 * The kernel places new mappings downwards. With offsets that fall too, it merges the provider's
 * mappings, and tens of thousands of QPs stay under vm.max_map_count.
 */
static int allocate(struct arena *arena, size_t size, struct extent *extent)
{
	list_for_each(piece, &arena->spare, struct piece, node) {
		if (piece->extent.file.size == size) {
			*extent = piece->extent;
			list_remove(&piece->node);
			free(piece);
			return 0;
		}
	}
	if (arena->free_size < size && add_chunk(arena, max_u64(size, CHUNK_SIZE)))
		return -ENOMEM;
	arena->free_size -= size;
	arena->lowest -= size;
	*extent =
		(struct extent){ arena->free_start + arena->free_size, { arena->lowest, size, 0 } };
	return 0;
}

int arena_create_ring(struct arena *arena, uint32_t entries, size_t entry_size, struct ring *ring,
		      struct extent *extent)
{
	size_t size = align_up(ring_shape(ring, entries, entry_size), sysconf(_SC_PAGESIZE));
	int error = allocate(arena, size, extent);

	if (!error)
		ring_place(ring, extent->memory);
	return error;
}

void arena_free(struct arena *arena, struct extent *extent)
{
	struct piece *piece;

	if (!extent->memory)
		return;
	memory_discard(extent->memory, extent->file.size);
	piece = calloc(1, sizeof(*piece));
	if (piece) {
		piece->extent = *extent;
		/* It goes first, as the likeliest to fit next. */
		list_append(arena->spare.next, &piece->node);
	}
	extent->memory = NULL;
}
