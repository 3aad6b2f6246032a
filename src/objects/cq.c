#include "objects/cq.h"

static int set_capacity(struct cq_object *cq, uint32_t entries)
{
	int error = cq_set_capacity(cq_queue(cq), entries);

	if (error == -EINVAL)
		log_warn("%s: a CQ cannot shrink to cqe %u while it holds more; poll it first",
			 cq->object.context->device->name, entries);
	return error;
}

int cq_create(struct context *context, const struct cq_request *request, struct cq_object **result)
{
	struct cq_object *cq;
	int error = object_check_limit(context, "a CQ", "cqe", request->entries, 1, MAX_CQE);

	if (error ||
	    (error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_CQ },
				   sizeof(*cq), (void **)&cq)))
		return error;
	cq->object.async.element = request->user_handle;
	cq->cq = (struct lane_cq){ .cq.ignores_overrun = request->ignores_overrun,
				   .engine = &context->process->engine,
				   .channel = request->channel,
				   .event = { .element = request->user_handle,
					      .reported = &cq->events_reported },
				   .async = &cq->object.async };
	error = set_capacity(cq, request->entries);
	if (error) {
		object_free(&cq->object);
		return error;
	}
	if (request->channel)
		event_queue_hold(request->channel);
	object_publish(&cq->object);
	object_summary(&cq->object)->size = cq_capacity(cq);
	*result = cq;
	return 0;
}

int cq_resize(struct cq_object *cq, uint32_t entries)
{
	struct context *context = cq->object.context;
	struct lane_record *record = &context->process->client.state->records[DAEMON_LANE];
	int error = object_check_limit(context, "a CQ", "cqe", entries, 1, MAX_CQE);

	if (error || (error = set_capacity(cq, entries)))
		return error;
	object_summary(&cq->object)->size = cq_capacity(cq);
	/* The process may have no lane, so this one cell of the daemon's takes atomic additions. */
	fetch_add(&record->counters[context->device_index].cells[COUNTER_RESIZE_CQ_CNT], 1);
	return 0;
}

void cq_release(struct cq_object *cq)
{
	cq_note_armed(&cq->cq, false);
	if (cq->cq.channel)
		event_queue_withdraw(cq->cq.channel, &cq->events_reported);
	event_queue_put(cq->cq.channel);
	ring_free(&cq_queue(cq)->ring);
}
