/* The rings that the rxe provider shares with us. We trust only our own copy of their shape. */
#pragma once

#include <netinet/in.h>

#include <rdma/rdma_user_rxe.h>

#include "base/util.h"

struct ring {
	struct rxe_queue_buf *shared;
	uint32_t mask; /* also the number of entries that fit */
	uint32_t log2_entry_size;
};

/* Fills in the shape, and returns the bytes that such a ring takes. */
static inline size_t ring_shape(struct ring *ring, uint32_t entries, size_t entry_size)
{
	ring->mask = (1U << log2_ceil((uint64_t)entries + 1)) - 1;
	ring->log2_entry_size = log2_ceil(entry_size);
	return sizeof(*ring->shared) + (((size_t)ring->mask + 1) << ring->log2_entry_size);
}

/* The memory must be zero. */
static inline void ring_place(struct ring *ring, void *memory)
{
	ring->shared = memory;
	ring->shared->index_mask = ring->mask;
	ring->shared->log2_elem_size = ring->log2_entry_size;
}

static inline void *ring_entry(const struct ring *ring, uint32_t index)
{
	return ring->shared->data + ((size_t)(index & ring->mask) << ring->log2_entry_size);
}

static inline uint32_t ring_after(const struct ring *ring, uint32_t index)
{
	return (index + 1) & ring->mask;
}

static inline uint32_t ring_producer(const struct ring *ring)
{
	return load_acquire(&ring->shared->producer_index) & ring->mask;
}

static inline uint32_t ring_consumer(const struct ring *ring)
{
	return load_acquire(&ring->shared->consumer_index) & ring->mask;
}

static inline uint32_t ring_count(const struct ring *ring)
{
	return (ring_producer(ring) - ring_consumer(ring)) & ring->mask;
}

static inline void ring_set_producer(struct ring *ring, uint32_t index)
{
	store_release(&ring->shared->producer_index, index);
}

static inline void ring_set_consumer(struct ring *ring, uint32_t index)
{
	store_release(&ring->shared->consumer_index, index);
}

/* Copies the entries to an empty ring, or returns -EINVAL if they do not fit. */
static inline int ring_move(const struct ring *from, struct ring *to)
{
	uint32_t count = ring_count(from), first = ring_consumer(from);

	if (count > to->mask)
		return -EINVAL;
	for (uint32_t i = 0; i < count; i++)
		memcpy(ring_entry(to, i), ring_entry(from, first + i), 1U << to->log2_entry_size);
	ring_set_producer(to, count);
	return 0;
}
