/* Completion queues and shared receive queues. */
#include "engine/lane.h"

static int check_cq_size(const struct context *context, uint32_t entries)
{
	if (entries && entries <= MAX_CQE)
		return 0;
	return refuse(EINVAL, "%s: a CQ cannot have %u entries; give 1 to %d",
		      context->device->name, entries, MAX_CQE);
}

int cq_create(struct context *context, uint32_t entries, struct event_queue *channel,
	      uint64_t user_handle, struct cq_object **result)
{
	struct cq_object *cq;
	int error = check_cq_size(context, entries);

	if (error ||
	    (error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_CQ },
				   sizeof(*cq), (void **)&cq)))
		return error;
	error = arena_create_ring(&context->arena, entries, sizeof(struct ib_uverbs_wc),
				  &cq->cq.ring, &cq->extent);
	if (error) {
		object_free(&cq->object);
		return error;
	}
	cq->object.user_handle = user_handle;
	cq->event = (struct event){ .element = user_handle, .reported = &cq->events_reported };
	cq->channel = channel;
	if (channel)
		event_queue_hold(channel);
	object_publish(&cq->object);
	object_summary(&cq->object)->size = cq->cq.ring.mask;
	*result = cq;
	return 0;
}

/* Moves a ring's entries to one of another size, with its producer or consumer locked out. */
static int resize_ring(struct arena *arena, uint32_t entries, struct spinlock *lock,
		       struct ring *ring, struct extent *extent)
{
	struct extent other;
	struct ring resized;
	int error =
		arena_create_ring(arena, entries, 1U << ring->log2_entry_size, &resized, &other);

	if (error)
		return error;
	spin_lock(lock);
	error = ring_count(ring) > entries ? -EINVAL : ring_move(ring, &resized);
	if (!error) {
		struct extent old = *extent;

		*ring = resized;
		*extent = other;
		other = old;
	}
	spin_unlock(lock);
	arena_free(arena, &other);
	return error;
}

int cq_resize(struct cq_object *cq, uint32_t entries)
{
	struct context *context = cq->object.context;
	int error = check_cq_size(context, entries);

	if (error || (error = resize_ring(&context->arena, entries, &cq->cq.lock, &cq->cq.ring,
					  &cq->extent)))
		return error;
	object_summary(&cq->object)->size = cq->cq.ring.mask;
	/* The process may have no lane, so this one cell of the daemon's takes atomic additions. */
	fetch_add(&context->process->state->records[DAEMON_LANE]
			   .counters[context->device_index]
			   .cells[COUNTER_RESIZE_CQ_CNT],
		  1);
	return 0;
}

void cq_release(struct cq_object *cq)
{
	cq_note_armed(cq, false);
	if (cq->channel)
		event_queue_withdraw(cq->channel, &cq->events_reported);
	event_queue_put(cq->channel);
	arena_free(&cq->object.context->arena, &cq->extent);
}

int receive_queue_create(struct object *pd, uint32_t entries, uint32_t max_sge,
			 struct receive_queue *queue, struct extent *extent)
{
	queue->pd = pd->handle;
	queue->max_sge = max_sge;
	return arena_create_ring(&pd->context->arena, entries,
				 sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge),
				 &queue->ring, extent);
}

int srq_create(struct object *pd, const struct ibv_srq_attr *attr, uint64_t user_handle,
	       struct srq_object **result)
{
	struct srq_object *srq;
	int error;

	if (!attr->max_wr || attr->max_wr > MAX_QUEUE_DEPTH || attr->max_sge > MAX_SGE)
		return refuse(
			EINVAL,
			"%s: an SRQ cannot have max_wr %u and max_sge %u; give 1 to %d, and at most %d",
			pd->context->device->name, attr->max_wr, attr->max_sge, MAX_QUEUE_DEPTH,
			MAX_SGE);
	error = object_create(pd->context, pd, (struct claim){ .resource = RESOURCE_SRQ },
			      sizeof(*srq), (void **)&srq);
	if (error)
		return error;
	error = receive_queue_create(pd, attr->max_wr, max_u64(attr->max_sge, 1), &srq->queue,
				     &srq->extent);
	if (error) {
		object_free(&srq->object);
		return error;
	}
	srq->queue.shared = true;
	srq->object.user_handle = user_handle;
	object_publish(&srq->object);
	*result = srq;
	return 0;
}

int srq_modify(struct srq_object *srq, const struct ibv_srq_attr *attr, int mask)
{
	struct receive_queue *queue = &srq->queue;
	uint32_t depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : queue->ring.mask;
	int error = 0;

	if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT) || !depth || depth > MAX_QUEUE_DEPTH ||
	    (mask & IBV_SRQ_LIMIT && attr->srq_limit > depth) || load_relaxed(&queue->failed))
		return -EINVAL;
	if (mask & IBV_SRQ_MAX_WR)
		error = resize_ring(&srq->object.context->arena, depth, &queue->lock, &queue->ring,
				    &srq->extent);
	if (!error && mask & IBV_SRQ_LIMIT) {
		spin_lock(&queue->lock);
		queue->limit = attr->srq_limit;
		spin_unlock(&queue->lock);
	}
	return error;
}

void srq_query(struct srq_object *srq, struct ibv_srq_attr *attr)
{
	spin_lock(&srq->queue.lock);
	*attr = (struct ibv_srq_attr){ srq->queue.ring.mask, srq->queue.max_sge, srq->queue.limit };
	spin_unlock(&srq->queue.lock);
}
