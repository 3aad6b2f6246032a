#include "objects/changes.h"

#include "objects/context.h"
#include "objects/qp.h"

static void apply_rule(struct process *process, struct fault_rule *rule)
{
	list_for_each(context, &process->contexts, struct context, object.node)
		list_for_each(object, &context->objects, struct object, node)
			if (object->kind == OBJECT_QP)
				lane_qp_offer_rule(&((struct qp_object *)object)->qp, rule);
}

static void apply_new_rules(struct process *process)
{
	struct state *state = process->client.state;
	uint32_t newest = load_acquire(&state->last_fault_id);

	for_each_fault_rule(rule, state->faults) {
		uint32_t id = load_acquire(&rule->id);

		if (id > process->last_fault_id && id <= newest && rule->immediate &&
		    rule->kind != FAULT_DEVICE_FATAL)
			apply_rule(process, rule);
	}
	if (newest != process->last_fault_id && process->follow_rules)
		process->follow_rules(process);
	process->last_fault_id = newest;
}

bool changes_apply(struct engine *engine)
{
	struct process *process = container_of(engine, struct process, engine);

	client_check_power(&process->client);
	/* Its holder may be waiting for a stopped daemon, and the thread has packets to serve. */
	if (pthread_mutex_trylock(&process->lock))
		return false;
	list_for_each(context, &process->contexts, struct context, object.node)
		context_catch_up(context);
	apply_new_rules(process);
	if (client_devices_are_gone(&process->client)) {
		engine_close_sockets(engine);
		client_give_up_port(&process->client);
	}
	pthread_mutex_unlock(&process->lock);
	return true;
}
