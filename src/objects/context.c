#include "objects/context.h"

#include <stdlib.h>

#include "objects/destroy.h"
#include "objects/qp.h"
#include "progress/multicast.h"

static int publish(struct process *process, struct context *context)
{
	int error;

	pthread_mutex_lock(&process->lock);
	error = object_check_handles(process);
	if (!error) {
		object_publish(&context->object);
		pthread_mutex_lock(&process->contexts_lock);
		list_append(&process->contexts, &context->object.node);
		pthread_mutex_unlock(&process->contexts_lock);
	}
	pthread_mutex_unlock(&process->lock);
	return error;
}

int context_create(unsigned int number, struct context **result)
{
	struct process *process;
	struct context *context;
	int device, error = process_get(&process);

	if (error)
		return error;
	device = state_find_host_device(process->client.state, process->client.host, number);
	if (device < 0)
		return device;
	context = calloc(1, sizeof(*context));
	if (!context)
		return -ENOMEM;
	context->object = (struct object){ .kind = OBJECT_CONTEXT, .context = context };
	context->process = process;
	context->device = &process->client.state->devices[device];
	context->device_index = device;
	context->port_events_seen = load_acquire(&context->device->port_event_count);
	context->fatal_count = load_acquire(&context->device->fatal_count);
	context->plug_count = load_acquire(&context->device->plug_count);
	list_init(&context->objects);
	error = publish(process, context);
	if (error)
		free(context);
	else
		*result = context;
	return error;
}

static void leave_all_groups(struct qp_object *qp)
{
	const union ibv_gid *group;

	while ((group = multicast_any_group(&qp->qp))) {
		union ibv_gid gid = *group; /* which goes with its last member */

		multicast_detach(&qp->qp, &gid);
	}
}

/* Destroying one may destroy or move others of another kind, so these are set apart first. */
static void destroy_all(struct context *context, enum object_kind kind)
{
	struct list unused = LIST_INIT(unused);
	struct events_reported reported;

	list_for_each(object, &context->objects, struct object, node)
		if (object->kind == kind && !object->users)
			list_move_to_end(&unused, &object->node);
	list_for_each(object, &unused, struct object, node) {
		list_move_to_end(&context->objects, &object->node);
		if (kind == OBJECT_QP)
			leave_all_groups((struct qp_object *)object);
		object_destroy(object, &reported);
	}
}

void context_destroy(struct context *context)
{
	/* The first round of PDs takes the parent domains. */
	static const enum object_kind users_first[] = { OBJECT_QP_HANDLE, OBJECT_QP,  OBJECT_AH,
							OBJECT_MW,	  OBJECT_SRQ, OBJECT_CQ,
							OBJECT_MR,	  OBJECT_DM,  OBJECT_PD,
							OBJECT_PD,	  OBJECT_TD,  OBJECT_XRCD };
	struct process *process = context->process;

	pthread_mutex_lock(&process->lock);
	context->closing = true;
	for (size_t i = 0; i < ARRAY_SIZE(users_first); i++)
		destroy_all(context, users_first[i]);
	object_retract(&context->object);
	pthread_mutex_lock(&process->contexts_lock);
	list_remove(&context->object.node);
	pthread_mutex_unlock(&process->contexts_lock);
	pthread_mutex_unlock(&process->lock);
	event_queue_put(context->object.async.queue);
	free(context->verbs);
	free(context->object.wrapping);
	free(context);
}

int context_enter(struct context *context, bool destroys, int *cancel_state)
{
	if (context_is_dead(context) && !destroys)
		return -EIO;
	if (thread_holds_locks())
		return refuse(
			EDEADLK,
			"a signal handler cannot make verbs calls while it interrupts one, nor can a parent domain's allocator; set a flag there, and clean up outside it");
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel_state);
	note_locking();
	pthread_mutex_lock(&context->process->lock);
	return 0;
}

void context_leave(struct context *context, int cancel_state)
{
	pthread_mutex_unlock(&context->process->lock);
	note_unlocked();
	pthread_setcancelstate(cancel_state, NULL);
}

bool context_is_dead(const struct context *context)
{
	return load_relaxed(&context->device->fatal_count) != context->fatal_count ||
	       load_relaxed(&context->device->unplugged);
}

static void report_fatal(struct context *context)
{
	context->reported_fatal = true;
	if (client_devices_are_gone(&context->process->client))
		log_warn("%s: the device has gone, " REMOVAL_ADVICE, context->device->name);
	else if (load_acquire(&context->device->unplugged) ||
		 load_acquire(&context->device->plug_count) != context->plug_count)
		log_warn(
			"%s: the device was unplugged; close it, and list the devices again after `uroce link %s add`",
			context->device->name, context->device->label);
	else
		log_warn(
			"%s: the device has failed by an injected fault; close it and open it again",
			context->device->name);
	event_queue_raise(context->object.async.queue, 0, IBV_EVENT_DEVICE_FATAL, NULL);
	list_for_each(object, &context->objects, struct object, node)
		if (object->kind == OBJECT_QP)
			lane_qp_fail_with_device(&((struct qp_object *)object)->qp);
}

void context_catch_up(struct context *context)
{
	const struct device *device = context->device;
	uint32_t count = load_acquire(&device->port_event_count);

	if (!context->object.async.queue || context->reported_fatal)
		return;
	if (count - context->port_events_seen > PORT_EVENT_HISTORY)
		context->port_events_seen = count - PORT_EVENT_HISTORY;
	while (context->port_events_seen != count)
		event_queue_raise(
			context->object.async.queue, PORT_NUMBER,
			device->port_events[context->port_events_seen++ % PORT_EVENT_HISTORY],
			NULL);
	if (context_is_dead(context))
		report_fatal(context);
}
