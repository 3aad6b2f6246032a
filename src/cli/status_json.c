#include "cli/status_json.h"
#include "cli/status_hosts.h"
#include "report/json.h"
#include "wire/packet.h"

static json_t *gids_json(const struct device *device)
{
	json_t *gids = json_array();

	for (int i = 0; i < GID_TABLE_SIZE; i++) {
		const struct gid_entry *entry = &device->gids[i];

		if (!gid_is_zero(&entry->gid))
			json_array_append_new(gids, json_pack("{si ss so}", "index", i, "address",
							      gid_format(&entry->gid).text,
							      "netdev", json_text(entry->netdev)));
	}
	return gids;
}

static json_t *members_json(const struct device *device)
{
	json_t *members = json_array();

	for (uint32_t i = 0; i < device->member_count; i++)
		json_array_append_new(
			members, json_pack("{so ss}", "name", json_text(device->members[i].name),
					   "state", status_member_state(&device->members[i])));
	return members;
}

static json_t *resources_json(const struct usage *usage, const struct snapshot *snapshot)
{
	json_t *resources = json_object();

	for (unsigned int i = 0; i < RESOURCES; i++) {
		uint64_t limit = status_limit(usage, i);
		json_t *one = json_object();

		json_object_set_new(one, "current", json_u64(snapshot->current[i]));
		json_object_set_new(one, "limit",
				    limit == UNLIMITED ? json_null() : json_u64(limit));
		json_object_set_new(one, "high_water", json_u64(snapshot->high_water[i]));
		json_object_set_new(one, "refusals", json_u64(load_relaxed(&usage->refusals[i])));
		json_object_set_new(resources, resource_names[i], one);
	}
	return resources;
}

/* By the names that --limit has for them. */
static json_t *limits_json(const struct adapter *adapter)
{
	json_t *limits = json_object();

	for (enum trait limit = LIMIT_QP_WR; limit < LIMITS; limit++) {
		uint64_t value = adapter_limit(adapter, limit);

		if (trait_infos[limit].option && adapter_feature_behind(limit) == TRAITS)
			json_object_set_new(limits, trait_infos[limit].option,
					    value == UNLIMITED ? json_null() : json_u64(value));
	}
	return limits;
}

static json_t *device_json(const struct state *state, const struct device *device)
{
	json_t *object = json_object();
	struct snapshot snapshot;

	state_snapshot(state, device_index(state, device), &snapshot);
	json_object_set_new(object, "name", json_text(device->name));
	json_object_set_new(object, "netdev", json_text(device->netdev));
	json_object_set_new(object, "on_wire", json_boolean(device_on_wire(device)));
	json_object_set_new(object, "state", json_string(status_port_state(device)));
	json_object_set_new(object, "mtu", json_integer(mtu_to_bytes(device->mtu)));
	json_object_set_new(object, "rate_gbps", json_integer(device_rate(device).gigabits));
	json_object_set_new(object, "adapter", json_text(device->adapter.name));
	json_object_set_new(object, "limits", limits_json(&device->adapter));
	json_object_set_new(object, "gids", gids_json(device));
	json_object_set_new(object, "members", members_json(device));
	json_object_set_new(object, "failovers",
			    json_u64(snapshot.counters.cells[COUNTER_FAILOVERS]));
	json_object_set_new(object, "resources", resources_json(&device->usage, &snapshot));
	json_object_set_new(object, "cq_resizes",
			    json_u64(snapshot.counters.cells[COUNTER_RESIZE_CQ_CNT]));
	return json_with_host(object, state_host_name(state, device->host));
}

static json_t *process_json(const struct process_slot *process)
{
	json_t *held = json_object();
	char command[COMMAND_SIZE];

	copy_name(command, process->command);
	for (unsigned int i = 0; i < RESOURCES; i++)
		json_object_set_new(held, resource_names[i], json_u64(status_held(process, i)));
	return json_pack("{si ss so}", "pid", process->pid, "command", command, "resources", held);
}

static json_t *qp_json(const struct qp_row *qp)
{
	json_t *object =
		json_pack("{si ss ss ss si ss}", "qpn", qp->qpn, "device", qp->device, "type",
			  qp->type, "state", qp->state, "pid", qp->pid, "command", qp->command);

	json_object_set_new(object, "peer", json_text(qp->peer.text));
	json_object_set_new(object, "peer_qpn",
			    qp->peer.text[0] ? json_integer(qp->peer_qpn) : json_null());
	json_object_set_new(object, "member", json_text(qp->member));
	json_object_set_new(object, "active_member", json_text(qp->active_member));
	return object;
}

json_t *status_faults_json(const struct state *state, unsigned int host)
{
	json_t *faults = json_array();
	struct rule_list rules;

	rule_list_read(&rules, state, host);
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		json_array_append_new(faults,
				      json_pack("{so ss so}", "id", json_u64(rule->id), "rule",
						rule->text, "fired", json_u64(rule->fired)));
	return faults;
}

static json_t *running_json(const struct status *status)
{
	json_t *devices = json_array(), *processes = json_array(), *qps = json_array();
	const struct state *state = status->state;

	for_each_host_device(device, state, status->host)
		json_array_append_new(devices, device_json(state, device));
	for_each_process(process, state)
		if (status_covers(status, process->host))
			json_array_append_new(
				processes, json_with_host(process_json(process),
							  state_host_name(state, process->host)));
	for (size_t i = 0; i < status->qps.count; i++)
		json_array_append_new(
			qps, json_with_host(qp_json(&status->qps.rows[i]),
					    state_host_name(state, status->qps.rows[i].host)));
	return json_pack("{sb ss si so so sb so so so so so so}", "running", true, "version",
			 UROCE_VERSION, "daemon_pid", state->daemon_pid, "state_dir",
			 json_text(status->directory), "sysfs", json_text(status->sysfs),
			 "persistent", state->persistent, "hosts", status_hosts_json(status),
			 "devices", devices, "processes", processes, "qps", qps, "faults",
			 status_faults_json(state, status->host), "seed",
			 json_u64(state->settings.seed));
}

void status_print_json(FILE *out, const struct status *status)
{
	json_print(out, status ? running_json(status)
			       : json_pack("{sb s[]}", "running", false, "devices"));
}
