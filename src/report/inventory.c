#include "report/inventory.h"

#include <stdlib.h>

#include "device/bond.h"
#include "report/array.h"

const struct process_slot *next_process(const struct state *state, const struct process_slot *from)
{
	uint32_t used = min_u64(load_acquire(&state->processes_used), MAX_PROCESSES);

	for (; from < state->processes + used; from++)
		if (load_acquire(&from->live))
			return from;
	return NULL;
}

static const char *type_name(uint8_t type)
{
	static const char *const names[] = { [IBV_QPT_RC] = "RC",
					     [IBV_QPT_UC] = "UC",
					     [IBV_QPT_UD] = "UD",
					     [IBV_QPT_XRC_SEND] = "XRC_INI",
					     [IBV_QPT_XRC_RECV] = "XRC_TGT" };

	return type < ARRAY_SIZE(names) && names[type] ? names[type] : "?";
}

static const char *state_name(uint8_t state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "?";
}

static void describe_members(struct qp_row *row, const struct device *device,
			     const struct qp_summary *summary)
{
	struct affinity affinity = { summary->member % MAX_MEMBERS, summary->turn };

	/* A QP gets its member on the way out of RESET. */
	if (!device->member_count || summary->state == IBV_QPS_RESET)
		return;
	copy_name(row->member, device->members[affinity.member].name);
	copy_name(row->active_member, device->members[bond_active_member(device, affinity)].name);
}

static void describe_qp(struct qp_row *row, const struct device *device,
			const struct qp_summary *summary)
{
	copy_name(row->device, device->name);
	copy_name(row->label, device->label);
	row->host = device->host;
	row->type = type_name(summary->type);
	row->state = state_name(summary->state);
	row->in_error = summary->state == IBV_QPS_ERR;
	if (!gid_is_zero(&summary->dgid)) {
		row->peer = gid_format(&summary->dgid);
		row->peer_qpn = summary->dest_qpn;
	}
	describe_members(row, device, summary);
	row->tx_bytes = load_relaxed(&summary->counters[COUNTER_TX_BYTES]);
	row->rx_bytes = load_relaxed(&summary->counters[COUNTER_RX_BYTES]);
}

void qp_list_add_lane(struct qp_list *list, const struct state *state, uint32_t lane,
		      const struct lane_header *header)
{
	const struct process_slot *owner =
		&state->processes[state->lanes[lane].process % MAX_PROCESSES];
	uint32_t used = min_u64(load_acquire(&header->summaries_used), LANE_QPS);

	for (uint32_t i = 0; i < used; i++) {
		const struct qp_summary *summary = &header->summaries[i];
		struct qp_row row = { .qpn = load_acquire(&summary->qpn), .pid = owner->pid };

		if (!row.qpn)
			continue;
		copy_name(row.command, owner->command);
		describe_qp(&row, &state->devices[summary->device % MAX_DEVICES], summary);
		/* Otherwise the QP was destroyed meanwhile, and the row may mix two. */
		if (load_acquire(&summary->qpn) == row.qpn)
			*array_push(list->rows, list->count) = row;
	}
}

static int compare_qpn(const void *a, const void *b)
{
	const struct qp_row *first = a, *second = b;

	return (first->qpn > second->qpn) - (first->qpn < second->qpn);
}

void qp_list_sort(struct qp_list *list)
{
	if (list->count)
		qsort(list->rows, list->count, sizeof(*list->rows), compare_qpn);
}

const struct qp_row *qp_list_find(const struct qp_list *list, uint32_t qpn)
{
	struct qp_row key = { .qpn = qpn };

	return list->count ? bsearch(&key, list->rows, list->count, sizeof(key), compare_qpn)
			   : NULL;
}

void qp_list_free(struct qp_list *list)
{
	free(list->rows);
	*list = (struct qp_list){ 0 };
}

static void add_error(struct error_list *list, const struct state *state,
		      const struct qp_error *shared)
{
	uint64_t time = load_acquire(&shared->time);
	struct qp_error error = *shared;

	full_fence();
	if (!time || load_relaxed(&shared->time) != time || error.device >= state->device_count)
		return;
	copy_name(error.command, shared->command);
	copy_name(error.cause, shared->cause);
	copy_name(error.advice, shared->advice);
	*array_push(list->errors, list->count) = error;
}

static int compare_newest_first(const void *a, const void *b)
{
	const struct qp_error *first = a, *second = b;

	return (first->time < second->time) - (first->time > second->time);
}

void error_list_read(struct error_list *list, const struct state *state)
{
	uint32_t lanes = min_u64(load_acquire(&state->lanes_used), MAX_LANES);

	*list = (struct error_list){ 0 };
	for (uint32_t lane = 0; lane < lanes; lane++)
		for (unsigned int i = 0; i < QP_ERROR_HISTORY; i++)
			add_error(list, state, &state->records[lane].errors[i]);
	if (list->count)
		qsort(list->errors, list->count, sizeof(*list->errors), compare_newest_first);
}

void error_list_free(struct error_list *list)
{
	free(list->errors);
	*list = (struct error_list){ 0 };
}

uint64_t fault_fired_since(const struct fault_rule *rule, const struct fault_rule *before)
{
	uint64_t fired = load_relaxed(&rule->fired);

	return before && before->given_id == rule->given_id ? fired - min_u64(fired, before->fired)
							    : fired;
}

static int compare_id(const void *a, const void *b)
{
	const struct rule_row *first = a, *second = b;

	return (first->id > second->id) - (first->id < second->id);
}

void rule_list_add(struct rule_list *list, const struct fault_rule *rule,
		   const struct fault_rule *before)
{
	struct rule_row *row = &list->rows[list->count++];

	*row = (struct rule_row){ .id = rule->given_id,
				  .ended = !load_acquire(&rule->id),
				  .has_ever_fired = load_relaxed(&rule->fired),
				  .fired = fault_fired_since(rule, before) };
	copy_name(row->text, rule->text);
}

void rule_list_sort(struct rule_list *list)
{
	qsort(list->rows, list->count, sizeof(*list->rows), compare_id);
}

void rule_list_read(struct rule_list *list, const struct state *state, unsigned int host)
{
	list->count = 0;
	for_each_fault_rule(rule, state->faults)
		if (host == NO_HOST || !rule->hosts || rule->hosts & HOST_BIT(host))
			rule_list_add(list, rule, NULL);
	rule_list_sort(list);
}
