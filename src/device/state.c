#include "device/state.h"

#include <sys/stat.h>

#include "base/memory.h"

int state_map(int fd, struct state **state, struct reason *reason)
{
	struct state *mapped;
	struct stat file;

	if (fstat(fd, &file) || file.st_size < (off_t)offsetof(struct state, daemon_pid))
		return because(reason, EPROTO, "the state file is damaged; run `uroce down`");
	mapped = memory_map(fd, 0, sizeof(*mapped));
	if (!mapped)
		return because(reason, ENOMEM, "cannot map the state file: %m; raise `ulimit -v`");
	if (mapped->magic == STATE_MAGIC && mapped->version == STATE_VERSION &&
	    file.st_size == sizeof(*mapped)) {
		*state = mapped;
		return 0;
	}
	if (mapped->version == STATE_VERSION)
		because(reason, EPROTO, "the state file is damaged; run `uroce down`");
	else
		because(reason, EPROTO,
			"the running devices have state version %u, but this uroce has version %u; stop their programs and run `uroce down`, or set another UROCE_DIR",
			mapped->version, STATE_VERSION);
	state_unmap(mapped);
	return -EPROTO;
}

void state_unmap(struct state *state)
{
	memory_unmap(state, sizeof(*state));
}

int state_find_owner(const struct state *state, unsigned int near, const union ibv_gid *gid)
{
	if (state_is_cluster(state) && address_is_in_cluster_range(gid)) {
		int host = host_list_find_address(&state->settings.hosts, gid);

		return host < 0 ? host
				: (int)(host_first_device(state, host) + address_adapter(gid));
	}
	if (gid_is_loopback(gid) || device_find_gid(&state->devices[near], gid) >= 0)
		return (int)near;
	for_each_device(device, state)
		if (device_find_gid(device, gid) >= 0)
			return (int)device_index(state, device);
	return -ENOENT;
}

int state_find_device(const struct state *state, const char *label)
{
	for_each_device(device, state)
		if (!strcmp(device->label, label))
			return (int)device_index(state, device);
	return -ENODEV;
}

int state_find_host_device(const struct state *state, unsigned int host, unsigned int number)
{
	unsigned int first = host_first_device(state, host);

	if (number >= host_end_device(state, host) - first ||
	    load_acquire(&state->devices[first + number].unplugged))
		return -ENOENT;
	return (int)(first + number);
}

int state_choose_host(const struct state *state, const char *name, struct reason *reason)
{
	if (*name)
		return host_list_choose(&state->settings.hosts, name, reason);
	return state_is_cluster(state) ? NO_HOST : 0;
}

int state_split_label(const struct state *state, const char **label, unsigned int otherwise,
		      struct reason *reason)
{
	const char *colon = state_is_cluster(state) ? strchr(*label, ':') : NULL;
	char name[2 * HOST_NAME_SIZE];

	if (!colon)
		return (int)otherwise;
	copy_string(name, min_u64(colon - *label + 1, sizeof(name)), *label);
	*label = colon + 1;
	return host_list_choose(&state->settings.hosts, name, reason);
}

int state_check_host_runs(const struct state *state, unsigned int host, struct reason *reason)
{
	if (host == NO_HOST)
		return because(
			reason, ENODEV,
			"this program is on no host of the cluster, so it has no devices; start it with `uroce run --host %s`, or another host's name",
			state_host_name(state, 0));
	if (load_acquire(&state->hosts[host].off))
		return because(reason, EHOSTDOWN, "host %s is off; run `uroce host %s on`",
			       state_host_name(state, host), state_host_name(state, host));
	return 0;
}

struct multicast_group *state_find_group(struct state *state, unsigned int device,
					 const union ibv_gid *gid)
{
	uint32_t used = min_u64(load_acquire(&state->groups_used), MAX_MULTICAST_GROUPS);

	for (struct multicast_group *group = state->groups; group < state->groups + used; group++)
		if (gid_equal(&group->gid, gid) && group->device == device)
			return group;
	return NULL;
}

static void add_cells(struct counters *total, const struct counters *part)
{
	for (unsigned int i = 0; i < COUNTER_CELLS; i++)
		total->cells[i] += load_relaxed(&part->cells[i]);
}

void state_snapshot(const struct state *state, unsigned int device, struct snapshot *snapshot)
{
	const struct usage *usage = &state->devices[device].usage;
	unsigned int host = state->devices[device].host, number = device_number(state, device);
	uint32_t lanes = load_acquire(&state->lanes_used);

	memset(snapshot, 0, sizeof(*snapshot));
	add_cells(&snapshot->counters, &state->daemon_counters[device]);
	add_cells(&snapshot->counters, &state->shared_counters[device]);
	for (uint32_t lane = DAEMON_LANE + 1; lane < lanes; lane++)
		if (load_acquire(&state->lanes[lane].host) == host)
			add_cells(&snapshot->counters, &state->records[lane].counters[number]);
	for (unsigned int i = 0; i < RESOURCES; i++) {
		snapshot->current[i] = usage_current(state, device, i);
		snapshot->high_water[i] = load_relaxed(&usage->high_water[i]);
	}
}

void state_add_process(const struct state *state, unsigned int device, unsigned int process,
		       struct snapshot *snapshot)
{
	unsigned int number = device_number(state, device);

	if (state->processes[process].host != state->devices[device].host)
		return;
	for (uint32_t lane = DAEMON_LANE + 1; lane < state->lanes_used; lane++) {
		const struct lane_record *record = &state->records[lane];

		if (!state->lanes[lane].generation || state->lanes[lane].process != process)
			continue;
		for (unsigned int i = 0; i < COUNTER_CELLS; i++)
			snapshot->counters.cells[i] +=
				load_relaxed(&record->counters[number].cells[i]) -
				record->inherited[number].cells[i];
	}
	for (unsigned int i = 0; i < RESOURCES; i++)
		snapshot->current[i] += load_relaxed(&state->processes[process].held[number][i]);
}

void state_add_counters(struct state *state, unsigned int device, const struct counters *counters)
{
	for (unsigned int i = 0; i < COUNTER_CELLS; i++)
		if (counters->cells[i])
			fetch_add(&state->shared_counters[device].cells[i], counters->cells[i]);
}

void state_reset_host(struct state *state, unsigned int host)
{
	for (uint32_t lane = DAEMON_LANE + 1; lane < state->lanes_used; lane++) {
		struct lane_record *record = &state->records[lane];

		if (state->lanes[lane].host != host)
			continue;
		memset(record->counters, 0, sizeof(record->counters));
		memset(record->errors, 0, sizeof(record->errors));
		record->error_count = 0;
	}
	for_each_host_device(device, state, host) {
		unsigned int index = device_index(state, device);

		memset(&state->daemon_counters[index], 0, sizeof(struct counters));
		memset(&state->shared_counters[index], 0, sizeof(struct counters));
		memset(device->usage.high_water, 0, sizeof(device->usage.high_water));
		memset(device->usage.refusals, 0, sizeof(device->usage.refusals));
	}
}

uint64_t snapshot_value(const struct snapshot *snapshot, const struct counter_info *info)
{
	if (info->kind == KIND_GAUGE)
		return snapshot->current[info->cell];
	if (info->kind == KIND_WATERMARK)
		return snapshot->high_water[info->cell];
	return snapshot->counters.cells[info->cell];
}
