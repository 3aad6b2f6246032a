/* A context's rings, carved from the one sparse file that the provider maps them from. */
#pragma once

#include "base/list.h"
#include "transport/ring.h"

struct arena {
	int fd;
	struct list chunks, spare;
	uint64_t lowest; /* offset; the file fills from its end down */
	char *free_start;
	size_t free_size;
};

/* A ring's place. */
struct extent {
	void *memory;
	struct mminfo file;
};

int arena_init(struct arena *arena);
void arena_destroy(struct arena *arena);
int arena_create_ring(struct arena *arena, uint32_t entries, size_t entry_size, struct ring *ring,
		      struct extent *extent);
/* Does nothing to an extent that is zero. The memory stays mapped, and reads as zeros. */
void arena_free(struct arena *arena, struct extent *extent);
