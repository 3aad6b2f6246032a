#include "engine/changes.h"

#include "base/fd.h"
#include "engine/lane.h"

uint64_t changes_count(const struct state *state)
{
	uint64_t count = load_acquire(&state->last_fault_id);

	for_each_device(device, state)
		count += (uint64_t)load_acquire(&device->port_event_count) +
			 load_acquire(&device->fatal_count);
	return count;
}

static void strike_if_selected(struct qp_object *object, struct fault_rule *rule)
{
	struct qp *qp = &object->qp;
	struct fault_event event = { .device = qp->path.device,
				     .qpn = qp->qpn,
				     .peer = &qp->path.flow.dgid };

	lane_lock(object->lane);
	if (qp_can_receive(qp) && (object->srq || !(FAULT_BIT(rule->kind) & SRQ_FAULTS)) &&
	    fault_selects(rule, &event) && fault_spend(rule)) {
		qp_strike(qp, rule->kind, true);
		lane_settle(object);
	}
	lane_unlock(object->lane);
}

static void apply_rule(struct process *process, struct fault_rule *rule)
{
	list_for_each(context, &process->contexts, struct context, object.node)
		list_for_each(object, &context->objects, struct object, node)
			if (object->kind == OBJECT_QP)
				strike_if_selected((struct qp_object *)object, rule);
}

static void apply_new_rules(struct process *process)
{
	uint32_t newest = load_acquire(&process->state->last_fault_id);

	for (unsigned int i = 0; i < MAX_FAULT_RULES; i++) {
		struct fault_rule *rule = &process->state->faults[i];
		uint32_t id = load_acquire(&rule->id);

		if (id > process->last_fault_id && id <= newest && rule->immediate &&
		    rule->kind != FAULT_DEVICE_FATAL)
			apply_rule(process, rule);
	}
	process->last_fault_id = newest;
}

/* After `uroce down`, port 4791 must be free for the next devices. */
static void give_up_port(struct process *process)
{
	for (uint32_t i = 0; i < process->lane_count; i++) {
		struct lane *lane = process->lanes[i];

		lane_lock(lane);
		lane_attend(lane); /* takes its sockets out of the thread's watch */
		fd_release(&lane->link.udp.socket);
		lane_unlock(lane);
	}
	fd_release(&process->port_keeper);
}

void changes_apply(struct process *process)
{
	pthread_mutex_lock(&process->lock);
	list_for_each(context, &process->contexts, struct context, object.node)
		context_catch_up(context);
	apply_new_rules(process);
	if (load_relaxed(&process->state->removed))
		give_up_port(process);
	pthread_mutex_unlock(&process->lock);
}
