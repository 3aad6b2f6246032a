#include "objects/srq.h"

#include "objects/domains.h"
#include "objects/memlock.h"

static int check_depth(const struct context *context, uint32_t depth)
{
	return object_check_size(context, "an SRQ", "max_wr", depth, 1, LIMIT_SRQ_WR);
}

static int set_depth(struct srq_object *srq, uint32_t depth)
{
	int error = receive_queue_set_capacity(&srq->srq.queue, depth);

	if (error)
		return error;
	ring_limit(&srq->srq.queue.ring, context_limit(srq->object.context, LIMIT_SRQ_WR));
	srq->size = object_granted(&srq->object, depth, srq->srq.queue.ring.capacity);
	return 0;
}

int srq_create(struct object *pd, const struct ibv_srq_attr *attr, uint64_t user_handle,
	       size_t size, struct srq_object **result)
{
	struct claim claim = { .resource = RESOURCE_SRQ,
			       .locked = memlock_of_receive_queue(attr->max_wr, attr->max_sge) };
	struct srq_object *srq;
	int error = object_require(pd->context, FEATURE_SRQ);

	if (error || (error = check_depth(pd->context, attr->max_wr)) ||
	    (error = object_check_size(pd->context, "an SRQ", "max_sge", attr->max_sge, 0,
				       LIMIT_SRQ_SGE)) ||
	    (error = object_create(pd->context, pd, claim, size, (void **)&srq)))
		return error;
	srq->object.async.element = user_handle;
	srq->srq = (struct lane_srq){ .queue = { .shared = true,
						 .pd = pd_number(pd),
						 .max_sge = max_u64(attr->max_sge, 1),
						 .allocator = pd_allocator(pd, QUEUE_OF_SRQ) },
				      .async = &srq->object.async };
	error = set_depth(srq, attr->max_wr);
	if (error) {
		object_free(&srq->object);
		return error;
	}
	object_publish(&srq->object);
	*result = srq;
	return 0;
}

static int resize(struct srq_object *srq, uint32_t depth)
{
	const struct context *context = srq->object.context;
	uint64_t locked = memlock_of_receive_queue(depth, srq->srq.queue.max_sge);
	int error = memlock_check(context->process, context->device, RESOURCE_SRQ, locked);

	if (!error && !(error = set_depth(srq, depth)))
		object_set_locked(&srq->object, locked);
	if (error == -EINVAL)
		log_warn("%s: an SRQ cannot shrink to max_wr %u while it holds more receives",
			 context->device->name, depth);
	return error;
}

int srq_modify(struct srq_object *srq, const struct ibv_srq_attr *attr, int mask)
{
	struct receive_queue *queue = &srq->srq.queue;
	const struct context *context = srq->object.context;
	uint32_t depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : queue->ring.capacity;
	int error;

	if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT) || load_relaxed(&queue->failed))
		return -EINVAL;
	error = check_depth(context, depth);
	if (!error && mask & IBV_SRQ_LIMIT)
		error = object_check_limit(context, "this SRQ", "srq_limit", attr->srq_limit, 0,
					   depth);
	if (!error && mask & IBV_SRQ_MAX_WR)
		error = resize(srq, depth);
	if (!error && mask & IBV_SRQ_LIMIT) {
		spin_lock(&queue->lock);
		queue->limit = attr->srq_limit;
		spin_unlock(&queue->lock);
	}
	return error;
}

void srq_query(struct srq_object *srq, struct ibv_srq_attr *attr)
{
	struct receive_queue *queue = &srq->srq.queue;

	spin_lock(&queue->lock);
	*attr = (struct ibv_srq_attr){ srq->size, queue->max_sge, queue->limit };
	spin_unlock(&queue->lock);
}

void srq_release(struct srq_object *srq)
{
	ring_free(&srq->srq.queue.ring);
}
