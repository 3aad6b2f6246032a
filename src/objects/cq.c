#include "objects/cq.h"

#include <stdlib.h>

#include "objects/domains.h"
#include "objects/memlock.h"
#include "progress/moderation.h"

static int set_capacity(struct cq_object *cq, uint32_t entries)
{
	int error = cq_set_capacity(cq_queue(cq), entries);

	if (error == -EINVAL)
		log_warn("%s: a CQ cannot shrink to cqe %u while it holds more; poll it first",
			 cq->object.context->device->name, entries);
	if (error)
		return error;
	ring_limit(&cq_queue(cq)->ring, context_limit(cq->object.context, LIMIT_CQE));
	store_relaxed(&cq->size, object_granted(&cq->object, entries, cq_queue(cq)->ring.capacity));
	return 0;
}

int cq_create(struct context *context, const struct cq_request *request, struct cq_object **result)
{
	struct cq_object *cq;
	int error = object_check_size(context, "a CQ", "cqe", request->entries, 1, LIMIT_CQE);

	if (error ||
	    (error = object_create(context, request->parent_domain,
				   (struct claim){ .resource = RESOURCE_CQ,
						   .locked = memlock_of_cq(request->entries) },
				   sizeof(*cq), (void **)&cq)))
		return error;
	cq->object.async.element = request->user_handle;
	cq->cq = (struct lane_cq){
		.cq.ignores_overrun = request->ignores_overrun,
		.cq.ignores_backlog = context_has(context, HABIT_ARMING_IGNORES_BACKLOG),
		.cq.has_timestamps = request->has_timestamps,
		.cq.allocator = pd_allocator(request->parent_domain, QUEUE_OF_CQ),
		.cq.clock = clock_now,
		.engine = &context->process->engine,
		.channel = request->channel,
		.event = { .element = request->user_handle, .reported = &cq->events_reported },
		.async = &cq->object.async
	};
	if (context_has(context, HABIT_SLOTS_RETURN_ON_POLL) &&
	    !(cq->holders = calloc(1, sizeof(*cq->holders))))
		error = -ENOMEM;
	if (error || (error = set_capacity(cq, request->entries))) {
		free(cq->holders);
		object_free(&cq->object);
		return error;
	}
	if (request->channel)
		event_queue_hold(request->channel);
	if (request->has_timestamps)
		context_count(context, COUNTER_TIMESTAMP_CQ_CNT, 1);
	object_publish(&cq->object);
	object_summary(&cq->object)->size = cq_capacity(cq);
	*result = cq;
	return 0;
}

int cq_resize(struct cq_object *cq, uint32_t entries)
{
	struct context *context = cq->object.context;
	uint64_t locked = memlock_of_cq(entries);
	int error = object_require(context, FEATURE_RESIZE_CQ);

	if (error || (error = object_check_size(context, "a CQ", "cqe", entries, 1, LIMIT_CQE)) ||
	    (error = memlock_check(context->process, context->device, RESOURCE_CQ, locked)) ||
	    (error = set_capacity(cq, entries)))
		return error;
	object_set_locked(&cq->object, locked);
	object_summary(&cq->object)->size = cq_capacity(cq);
	context_count(context, COUNTER_RESIZE_CQ_CNT, 1);
	return 0;
}

void cq_release(struct cq_object *cq)
{
	moderation_set(&cq->cq, 0, 0);
	cq_note_armed(&cq->cq, false);
	if (cq->cq.channel)
		event_queue_withdraw(cq->cq.channel, &cq->events_reported);
	event_queue_put(cq->cq.channel);
	cq_free(cq_queue(cq));
	free(cq->holders);
}
