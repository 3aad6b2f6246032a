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
	if (gid_is_loopback(gid) || device_find_gid(&state->devices[near], gid) >= 0)
		return (int)near;
	for_each_device(device, state)
		if (device_find_gid(device, gid) >= 0)
			return (int)device_index(state, device);
	return -ENOENT;
}

int state_find_device(const struct state *state, const char *name)
{
	for_each_device(device, state)
		if (!strcmp(device->name, name))
			return (int)device_index(state, device);
	return -ENODEV;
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

void state_snapshot(const struct state *state, unsigned int device, struct snapshot *snapshot)
{
	const struct usage *usage = &state->devices[device].usage;
	uint32_t lanes = load_acquire(&state->lanes_used);

	memset(snapshot, 0, sizeof(*snapshot));
	for (uint32_t lane = 0; lane < lanes; lane++)
		for (unsigned int i = 0; i < COUNTER_CELLS; i++)
			snapshot->counters.cells[i] +=
				load_relaxed(&state->records[lane].counters[device].cells[i]);
	for (unsigned int i = 0; i < RESOURCES; i++) {
		snapshot->current[i] = usage_current(state, device, i);
		snapshot->high_water[i] = load_relaxed(&usage->high_water[i]);
	}
}

void state_add_process(const struct state *state, unsigned int device, unsigned int process,
		       struct snapshot *snapshot)
{
	for (uint32_t lane = DAEMON_LANE + 1; lane < state->lanes_used; lane++) {
		const struct lane_record *record = &state->records[lane];

		if (!state->lanes[lane].generation || state->lanes[lane].process != process)
			continue;
		for (unsigned int i = 0; i < COUNTER_CELLS; i++)
			snapshot->counters.cells[i] +=
				load_relaxed(&record->counters[device].cells[i]) -
				record->inherited[device].cells[i];
	}
	for (unsigned int i = 0; i < RESOURCES; i++)
		snapshot->current[i] += load_relaxed(&state->processes[process].held[device][i]);
}

uint64_t snapshot_value(const struct snapshot *snapshot, const struct counter_info *info)
{
	if (info->kind == KIND_GAUGE)
		return snapshot->current[info->cell];
	if (info->kind == KIND_WATERMARK)
		return snapshot->high_water[info->cell];
	return snapshot->counters.cells[info->cell];
}
