/* A QP's own receive queue, or an SRQ. */
#pragma once

#include "base/spinlock.h"
#include "device/caps.h"
#include "transport/ring.h"

struct receive_wqe {
	uint64_t wr_id;
	uint32_t capacity;
	uint16_t num_sge;
	bool malformed; /* its entries add up to 4 GiB or more */
	struct ibv_sge sges[];
};

struct receive_queue {
	struct ring ring;
	struct spinlock lock; /* for posting, and for taking from a shared queue */
	bool shared;
	bool failed;
	uint32_t pd;
	uint32_t max_sge;			/* at least 1 */
	uint32_t limit;				/* 0 while the limit event is not armed */
	const struct ring_allocator *allocator; /* or NULL */
};

/* A receive request, out of its ring. */
struct receive {
	uint64_t wr_id;
	uint32_t capacity;
	uint16_t num_sge;
	bool malformed;
	struct ibv_sge sges[MAX_SGE];
};

/* `max_sge` must be set. Returns -ENOMEM, or -EINVAL if the queue holds more than that. */
int receive_queue_set_capacity(struct receive_queue *queue, uint32_t entries);
/* The caller holds the lock. Returns -ENOMEM if the queue is full, and -EINVAL for a long list. */
int receive_queue_post(struct receive_queue *queue, uint64_t wr_id, const struct ibv_sge *sges,
		       uint32_t num_sge);
/* Returns false if the queue is empty. */
bool receive_queue_take(struct receive_queue *queue, struct receive *receive, bool *limit_reached);
