/* What all objects share: a handle, a claim on the device's limits, and an end. */
#include "engine/objects.h"

#include <stdlib.h>

static int take_claim(struct context *context, const struct claim *claim)
{
	struct process *process = context->process;
	unsigned int device = context->device_index;
	enum resource lacking;

	if (load_relaxed(&process->state->intercepting) &&
	    fault_refuses_creation(process->state->faults, device, claim->resource))
		return refuse(
			EIO,
			"%s: an injected fault refused to create this %s; see `uroce fault list`",
			context->device->name, resource_names[claim->resource]);
	if (!usage_take(process->state, device, process->slot, claim, &lacking))
		return 0;
	/* A holder may have died a moment ago, unnoticed so far. */
	process_tell(process, CONTROL_SYNC, 0, 0);
	if (!usage_take(process->state, device, process->slot, claim, &lacking))
		return 0;
	usage_refuse(process->state, device, claim, lacking);
	return -ENOMEM;
}

static void return_claim(struct context *context, const struct claim *claim)
{
	usage_return(context->process->state, context->device_index, context->process->slot, claim);
}

int object_create(struct context *context, struct object *pd, struct claim claim, size_t size,
		  void **result)
{
	struct process *process = context->process;
	struct object *object;
	int error;

	if (!process->free_handle_count && process->file->handles_used + 2 >= MAX_HANDLES)
		return refuse(ENOMEM,
			      "this process has %d objects, the most that one can; release some",
			      MAX_HANDLES);
	error = take_claim(context, &claim);
	if (error)
		return error;
	object = calloc(1, size);
	if (!object) {
		return_claim(context, &claim);
		return -ENOMEM;
	}
	*object = (struct object){ .kind = (enum object_kind)claim.resource,
				   .context = context,
				   .pd = pd,
				   .claim = claim };
	list_append(&context->objects, &object->node);
	object_use(pd, 1);
	*result = object;
	return 0;
}

void object_publish(struct object *object)
{
	struct context *context = object->context;
	struct process *process = context->process;
	struct object_summary *summary;

	/* Handles start at 1: the provider takes address handle 0 to mean none. */
	if (process->free_handle_count)
		object->handle = process->free_handles[--process->free_handle_count];
	else
		store_release(&process->file->handles_used,
			      (object->handle = max_u64(process->file->handles_used, 1)) + 1);
	summary = object_summary(object);
	*summary = (struct object_summary){ .kind = object->kind,
					    .device = context->device_index,
					    .context = context->object.handle,
					    .pd = object->pd ? object->pd->handle : 0 };
	store_release(&summary->live, true);
	store_release(&process->objects[object->handle], object);
}

void object_retract(struct object *object)
{
	struct process *process = object->context->process;

	if (!object->handle || process->objects[object->handle] != object)
		return;
	store_release(&process->objects[object->handle], NULL);
	store_release(&object_summary(object)->live, false);
	process->free_handles[process->free_handle_count++] = object->handle;
}

void object_free(struct object *object)
{
	object_retract(object);
	return_claim(object->context, &object->claim);
	object_use(object->pd, -1);
	list_remove(&object->node);
	free(object);
}

void object_use(struct object *object, int change)
{
	if (object)
		object_summary(object)->users = object->users += change;
}

void object_raise(struct object *object, enum ibv_event_type type)
{
	event_queue_raise(object->context->async_events, object->user_handle, type,
			  &object->async_events_reported);
}

static int release(struct object *object)
{
	switch (object->kind) {
	case OBJECT_MR:
	case OBJECT_MW:
		return key_release((struct key_object *)object);
	case OBJECT_QP:
		if (((struct qp_object *)object)->groups)
			return -EBUSY;
		qp_object_release((struct qp_object *)object);
		return 0;
	case OBJECT_CQ:
		cq_release((struct cq_object *)object);
		return 0;
	case OBJECT_SRQ:
		arena_free(&object->context->arena, &((struct srq_object *)object)->extent);
		return 0;
	case OBJECT_AH:
		ah_release((struct ah_object *)object);
		return 0;
	default:
		return 0;
	}
}

int object_destroy(struct object *object, struct events_reported *reported)
{
	int error = object->users ? -EBUSY : release(object);

	if (error)
		return error;
	event_queue_withdraw(object->context->async_events, &object->async_events_reported);
	reported->async = object->async_events_reported;
	if (object->kind == OBJECT_CQ)
		reported->completion = ((struct cq_object *)object)->events_reported;
	object_free(object);
	return 0;
}
