/* A queue of equal entries, with one producer and one consumer at a time. */
#pragma once

#include "base/util.h"

/* The program's own source of memory for queues. */
struct ring_allocator {
	/* Leaves `*memory` NULL where the program wants ours. Returns -ENOMEM if it has none. */
	int (*alloc)(const struct ring_allocator *allocator, size_t size, void **memory);
	void (*free)(const struct ring_allocator *allocator, void *memory);
};

/* The indexes run on without wrapping at the ring's size. */
struct ring {
	char *entries;
	uint32_t mask;
	uint32_t stride;
	uint32_t producer, consumer;
	uint32_t capacity; /* the number of entries that fit: the mask, or fewer */
	const struct ring_allocator *allocator; /* that the entries came from, or NULL */
};

/* The process must serialise these two. This one rounds the capacity up, or returns -ENOMEM. */
int ring_init(struct ring *ring, uint32_t entries, size_t entry_size);
/* The same with an allocator, which may be NULL. */
int ring_init_from(struct ring *ring, uint32_t entries, size_t entry_size,
		   const struct ring_allocator *allocator);
/* Does nothing to a ring that is zero. */
void ring_free(struct ring *ring);
/* Moves the entries, under their indexes, to the storage of `spare`, which gets the old storage. */
void ring_swap_storage(struct ring *ring, struct ring *spare);

static inline void *ring_entry(const struct ring *ring, uint32_t index)
{
	return ring->entries + (size_t)(index & ring->mask) * ring->stride;
}

static inline uint32_t ring_producer(const struct ring *ring)
{
	return load_acquire(&ring->producer);
}

static inline uint32_t ring_consumer(const struct ring *ring)
{
	return load_acquire(&ring->consumer);
}

static inline uint32_t ring_count(const struct ring *ring)
{
	uint32_t consumer = ring_consumer(ring);

	return ring_producer(ring) - consumer;
}

/* Whether the producer may fill the entry at this index. */
static inline bool ring_has_room(const struct ring *ring, uint32_t index)
{
	return index - ring_consumer(ring) < ring->capacity;
}

static inline void ring_limit(struct ring *ring, uint32_t most)
{
	if (most < ring->capacity)
		ring->capacity = most;
}

static inline void ring_set_producer(struct ring *ring, uint32_t index)
{
	store_release(&ring->producer, index);
}

static inline void ring_set_consumer(struct ring *ring, uint32_t index)
{
	store_release(&ring->consumer, index);
}
