#include "objects/object.h"

#include <stdlib.h>

#include "fault/match.h"
#include "objects/memlock.h"

static int take_claim(struct context *context, const struct claim *claim)
{
	struct process *process = context->process;
	unsigned int device = context->device_index;
	enum resource lacking;
	int error;

	if (claim->resource != NO_RESOURCE && load_relaxed(&process->client.state->intercepting) &&
	    (error = fault_refuses_creation(process->client.state->faults, device,
					    claim->resource)))
		return refuse(
			error,
			"%s: an injected fault refused to create this %s; see `uroce fault list`",
			context->device->name, resource_names[claim->resource]);
	if (!usage_take(process->client.state, device, process->client.slot, claim, &lacking))
		return 0;
	/* A holder may have died a moment ago, unnoticed so far. */
	client_tell(&process->client, CONTROL_SYNC, 0, 0);
	if (!usage_take(process->client.state, device, process->client.slot, claim, &lacking))
		return 0;
	usage_refuse(process->client.state, device, claim, lacking);
	return lacking == RESOURCE_MR && context_has(context, HABIT_NO_REGION_IS_EINVAL) ? -EINVAL
											 : -ENOMEM;
}

static void return_claim(struct context *context, const struct claim *claim)
{
	usage_return(context->process->client.state, context->device_index,
		     context->process->client.slot, claim);
}

void *context_find(const struct context *context, uint32_t handle, enum object_kind kind,
		   int *error)
{
	struct object *object = object_find(context->process, handle);
	bool ours = object && object->context == context;

	if (ours && object->kind == kind)
		return object;
	if (!*error)
		*error = ours && object->kind != OBJECT_CONTEXT ? -EINVAL : -ENOENT;
	return NULL;
}

/* The process may have no lane, so this cannot be counted in one. */
void context_count(const struct context *context, enum counter counter, uint64_t amount)
{
	struct counters *shared = context->process->client.state->shared_counters;

	fetch_add(&shared[context->device_index].cells[counter], amount);
}

int object_check_handles(const struct process *process)
{
	if (!process->free_handle_count && process->client.file->handles_used + 2 >= MAX_HANDLES)
		return refuse(ENOMEM,
			      "this process has %d objects, the most that one can; release some",
			      MAX_HANDLES);
	return 0;
}

int object_create(struct context *context, struct object *pd, struct claim claim, size_t size,
		  void **result)
{
	struct object *object;
	int error = object_check_handles(context->process);

	if (error ||
	    (error = memlock_check(context->process, context->device, claim.resource,
				   claim.locked)) ||
	    (error = take_claim(context, &claim)))
		return error;
	object = calloc(1, size);
	if (!object) {
		return_claim(context, &claim);
		return -ENOMEM;
	}
	*object = (struct object){ .kind = (enum object_kind)claim.resource,
				   .async.queue = context->object.async.queue,
				   .context = context,
				   .pd = pd,
				   .claim = claim };
	context->process->locked += claim.locked;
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
		store_release(&process->client.file->handles_used,
			      (object->handle = max_u64(process->client.file->handles_used, 1)) +
				      1);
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
	object_set_locked(object, 0);
	return_claim(object->context, &object->claim);
	object_use(object->pd, -1);
	list_remove(&object->node);
	free(object->wrapping);
	free(object->watch);
	free(object);
}

void object_use(struct object *object, int change)
{
	if (object)
		object_summary(object)->users = object->users += change;
}

void object_set_pd(struct object *object, struct object *pd)
{
	object_use(object->pd, -1);
	object_use(pd, 1);
	object->pd = pd;
	object_summary(object)->pd = pd->handle;
}

void object_move(struct object *object, struct context *context)
{
	list_move_to_end(&context->objects, &object->node);
	object->context = context;
	object->async.queue = context->object.async.queue;
	object_summary(object)->context = context->object.handle;
}

int object_set_amount(struct object *object, uint64_t amount)
{
	uint64_t old = object->claim.detail_amount;
	struct claim difference = { .resource = NO_RESOURCE,
				    .detail = object->claim.detail,
				    .detail_amount = amount > old ? amount - old : old - amount };
	int error = amount > old ? take_claim(object->context, &difference) : 0;

	if (amount < old)
		return_claim(object->context, &difference);
	if (!error)
		object->claim.detail_amount = amount;
	return error;
}

void object_set_locked(struct object *object, uint64_t bytes)
{
	object->context->process->locked += bytes - object->claim.locked;
	object->claim.locked = bytes;
}

static int check_range(const struct context *context, const char *what, const char *field,
		       uint32_t value, uint32_t least, uint32_t most, const char *origin)
{
	if (value >= least && value <= most)
		return 0;
	log_warn_at_most(5, "%s: %s cannot have %s %u; give %u to %u%s", context->device->name,
			 what, field, value, least, most, origin);
	return -EINVAL;
}

int object_check_limit(const struct context *context, const char *what, const char *field,
		       uint32_t value, uint32_t least, uint32_t most)
{
	return check_range(context, what, field, value, least, most, "");
}

int object_check_size(const struct context *context, const char *what, const char *field,
		      uint32_t value, uint32_t least, enum trait limit)
{
	return check_range(context, what, field, value, least, context_limit(context, limit),
			   adapter_origin(&context->device->adapter, limit).text);
}
