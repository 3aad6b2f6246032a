#include "daemon/requests.h"

#include "daemon/capture.h"
#include "daemon/descriptors.h"
#include "daemon/groups.h"
#include "daemon/neighbours.h"
#include "fault/parse.h"
#include "fault/table.h"
#include "mgmt/cm_bind.h"
#include "nldev/counter_sets.h"

static int serve_down(const struct requests *parts, struct call *call)
{
	const struct state *state = parts->file->state;

	for (uint32_t slot = 0; slot < state->processes_used; slot++)
		call->reply->number += state->processes[slot].live;
	lifetime_stop(parts->lifetime);
	return 0;
}

static int serve_add_fault(const struct requests *parts, struct call *call)
{
	struct reason *reason = &call->reply->reason;
	struct fault_rule rule;
	int error = fault_rule_parse_among(&parts->file->state->settings.hosts,
					   (const char *)call->request->data, &rule, reason);

	if (!error)
		error = fault_table_add(parts->file->state, &rule, reason);
	if (error)
		return error;
	call->reply->number = parts->file->state->last_fault_id;
	devices_apply_rules(parts->devices);
	processes_wake_all(parts->processes);
	return 0;
}

/* For one host of a cluster, only the rules that are for that host alone go. */
static int serve_clear_faults(const struct requests *parts, struct call *call)
{
	struct state *state = parts->file->state;

	if (call->host == NO_HOST || !state_is_cluster(state))
		fault_table_clear(state);
	else
		for_each_fault_rule(rule, state->faults)
			if (rule->hosts == HOST_BIT(call->host))
				fault_table_remove(state, rule->id, &call->reply->reason);
	processes_wake_all(parts->processes);
	return 0;
}

/* A device that is plugged in has no counter files until they are written. */
static int serve_set_link(const struct requests *parts, struct call *call)
{
	int error = devices_serve_set_link(parts->devices, call);

	if (error || call->request->number != LINK_ADD)
		return error;
	return port_stats_write_files(parts->stats, NO_HOST, parts->loop->now,
				      &call->reply->reason);
}

static int serve_remove_fault(const struct requests *parts, struct call *call)
{
	int error =
		fault_table_remove(parts->file->state, call->request->number, &call->reply->reason);

	if (!error)
		processes_wake_all(parts->processes);
	return error;
}

/* Whether the answer must leave out processes that have just ended. */
static bool needs_reaping(enum control_op op)
{
	return op == CONTROL_HELLO || op == CONTROL_DOWN || op == CONTROL_SYNC ||
	       op == CONTROL_REFRESH_COUNTERS;
}

/* Whether the daemon would hold more descriptors from now on. */
static bool takes_descriptors(const struct call *call)
{
	return call->received->count || call->request->op == CONTROL_WATCH_JOB;
}

static int dispatch(const struct requests *parts, struct client *client, struct call *call)
{
	struct state *state = parts->file->state;

	switch ((enum control_op)call->request->op) {
	case CONTROL_HELLO:
		return lifetime_stop_if_unused(parts->lifetime) ? -ESHUTDOWN : 0;
	case CONTROL_DOWN:
		return serve_down(parts, call);
	case CONTROL_KEEP:
		state->persistent = true;
		return 0;
	case CONTROL_SYNC:
		return 0;
	case CONTROL_REFRESH_COUNTERS:
		return port_stats_write_files(parts->stats, call->host, parts->loop->now,
					      &call->reply->reason);
	case CONTROL_ATTACH:
		return attach_process(parts->attachments, call, client->pid);
	case CONTROL_ADD_LANE:
		return attach_lane(parts->attachments, call);
	case CONTROL_OPEN_LANE:
		return lanes_serve_open(parts->lanes, call);
	case CONTROL_WAKE_ALL:
		processes_wake_all(parts->processes);
		return 0;
	case CONTROL_JOIN_GROUP:
		return groups_serve_join(parts->file, call);
	case CONTROL_LEAVE_GROUP:
		return groups_serve_leave(state, call);
	case CONTROL_BIND_COUNTERS:
		nldev_bind_automatically(parts->nldev, call->request->number);
		return 0;
	case CONTROL_UNBIND_COUNTERS:
		nldev_forget_qp(parts->nldev, call->request->number);
		return 0;
	case CONTROL_FIND_NEIGHBOUR:
		return neighbours_serve_find(state, call);
	case CONTROL_OPEN_NLDEV:
		return relays_serve_open_nldev(parts->relays, call);
	case CONTROL_OPEN_UMAD:
		return relays_serve_open_umad(parts->relays, call);
	case CONTROL_OPEN_CM:
		return channels_serve_open(&client->channels, call);
	case CONTROL_CLOSE_CM:
		return channels_serve_close(&client->channels, call);
	case CONTROL_CM_COMMAND:
		return channels_serve_command(&client->channels, call);
	case CONTROL_ADD_FAULT:
		return serve_add_fault(parts, call);
	case CONTROL_REMOVE_FAULT:
		return serve_remove_fault(parts, call);
	case CONTROL_CLEAR_FAULTS:
		return serve_clear_faults(parts, call);
	case CONTROL_SET_LINK:
		return serve_set_link(parts, call);
	case CONTROL_PARTITION:
		return cluster_serve_partition(parts->cluster, call);
	case CONTROL_SET_POWER:
		return cluster_serve_power(parts->cluster, client, call);
	case CONTROL_CAPTURE:
		return capture_serve(state, call);
	case CONTROL_WATCH_JOB:
		return jobs_serve_watch(parts->jobs, &client->job, call);
	case CONTROL_READ_JOB:
		return jobs_serve_read(parts->jobs, &client->job, call);
	case CONTROL_FIND_LISTENER:
		call->reply->number =
			cm_has_listener(client->channels.cm, call->host, call->request->number);
		return 0;
	case CONTROL_OPS:
		break;
	}
	return -EINVAL;
}

int requests_serve(void *context, struct client *client, struct call *call)
{
	const struct control_request *request = call->request;
	const struct requests *parts = context;
	int error;

	if (request->version != STATE_VERSION && request->op > CONTROL_DOWN)
		return because(
			&call->reply->reason, EPROTO,
			"the daemon has state version %d, but this uroce has version %u; stop its programs and run `uroce down`, or set another UROCE_DIR",
			STATE_VERSION, request->version);
	if (request->op >= CONTROL_OPS || request->length > sizeof(request->data))
		return -EINVAL;
	if (needs_reaping(request->op))
		clients_reap(parts->clients, client);
	if (takes_descriptors(call) && descriptors_are_short()) {
		clients_reap(parts->clients, client);
		if (descriptors_are_short())
			return descriptors_exhausted(&call->reply->reason);
	}
	error = cluster_admit_call(parts->cluster, call);
	return error ? error : dispatch(parts, client, call);
}
