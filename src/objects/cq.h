/* Completion queues. */
#pragma once

#include "objects/held_slots.h"
#include "objects/object.h"
#include "progress/lane.h"

struct cq_object {
	struct object object;
	struct lane_cq cq;
	uint32_t size; /* as the program was told */
	uint32_t events_reported;
	struct lock layer_lock; /* for check/, which must hear of completions in their order */
	struct slot_holders *holders; /* NULL unless slots return on poll */
	/* For verbs/, under the poll lock: the entry that an extended poll has reached. */
	struct completion current;
	bool has_extended_verbs;
};

struct cq_request {
	uint32_t entries;
	struct event_queue *channel; /* or NULL */
	bool ignores_overrun;
	uint64_t user_handle;
	bool has_timestamps;
	struct object *parent_domain; /* or NULL */
};

int cq_create(struct context *context, const struct cq_request *request, struct cq_object **cq);
int cq_resize(struct cq_object *cq, uint32_t entries);
void cq_release(struct cq_object *cq);

static inline struct cq *cq_queue(struct cq_object *cq)
{
	return &cq->cq.cq;
}

static inline uint32_t cq_capacity(struct cq_object *cq)
{
	return load_relaxed(&cq->size);
}
