/* The slots of processes and of their lanes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "daemon/internal.h"

static void read_command(struct process_slot *slot)
{
	char path[32];
	size_t length;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", slot->pid);
	file = fopen(path, "re");
	memset(slot->command, 0, sizeof(slot->command));
	if (!file)
		return;
	length = fread(slot->command, 1, sizeof(slot->command), file);
	slot->command[length ? length - 1 : 0] = '\0'; /* in place of the closing newline */
	text_make_printable(slot->command);
	fclose(file);
}

static int claim_process_slot(struct call *call, uint32_t *result)
{
	struct state *state = call->daemon->state;
	struct process_slot *slot = state->processes;
	int error;

	while (slot < state->processes + state->processes_used && slot->live)
		slot++;
	if (slot == state->processes + MAX_PROCESSES)
		return because(
			&call->reply->reason, ENOMEM,
			"%d processes use these devices, the most that can; use another UROCE_DIR for more",
			MAX_PROCESSES);
	error = daemon_reserve(call->daemon, slot, sizeof(*slot), &call->reply->reason);
	if (error)
		return error;
	*result = slot - state->processes;
	slot->pid = call->client->pid;
	slot->job = call->request->job;
	read_command(slot);
	store_release(&slot->live, true);
	store_release(&state->processes_used, max_u64(state->processes_used, *result + 1));
	return 0;
}

static bool is_orphan(const struct daemon *daemon, uint32_t slot)
{
	return slot < daemon->state->processes_used && daemon->state->processes[slot].live &&
	       !daemon->processes[slot].client;
}

/* Maps a file that a process has sent, if it is as large as it should be. */
static void *map_sent(int fd, size_t size)
{
	struct stat status;

	return fstat(fd, &status) || (size_t)status.st_size < size ? NULL : memory_map(fd, 0, size);
}

int serve_attach(struct call *call)
{
	struct daemon *daemon = call->daemon;
	uint32_t slot = call->request->number;
	struct process_file *file;
	int error;

	if (call->client->process != NO_PROCESS || call->received->count < 2)
		return -EINVAL;
	if (slot != NEW_SLOT &&
	    (!is_orphan(daemon, slot) || daemon->state->processes[slot].pid != call->client->pid))
		return -ESRCH;
	file = map_sent(call->received->fds[0], sizeof(*file));
	if (!file)
		return -ENOMEM;
	error = slot == NEW_SLOT ? claim_process_slot(call, &slot) : 0;
	if (error) {
		memory_unmap(file, sizeof(*file));
		return error;
	}
	daemon->processes[slot] =
		(struct attachment){ call->client, call_take_fd(call, 0), call_take_fd(call, 1) };
	daemon->nldev.processes[slot] = file;
	call->client->process = call->reply->number = slot;
	port_recover(daemon, &call->received->fds[2]);
	return 0;
}

int lane_claim(struct daemon *daemon, uint32_t lane, uint32_t process, struct reason *reason)
{
	struct state *state = daemon->state;
	struct lane_record *record = &state->records[lane];
	int error = daemon_reserve(daemon, record, sizeof(*record), reason);

	if (error)
		return error;
	memcpy(record->inherited, record->counters,
	       state->device_count * sizeof(record->counters[0]));
	state->lanes[lane].process = process;
	store_release(&state->lanes_used, max_u64(state->lanes_used, lane + 1));
	store_release(&state->lanes[lane].generation, ++state->last_generation);
	return 0;
}

static int claim_free_lane(struct call *call, uint32_t *result)
{
	struct daemon *daemon = call->daemon;
	uint32_t lane = DAEMON_LANE + 1;
	int socket = -1, error;

	while (lane < MAX_LANES && daemon->state->lanes[lane].generation)
		lane++;
	if (lane == MAX_LANES)
		return because(
			&call->reply->reason, ENOMEM,
			"all %d blocks of QP numbers are taken; use another UROCE_DIR for more processes",
			MAX_LANES);
	if (device_on_wire(&daemon->state->devices[0]) &&
	    (socket = port_lend(daemon, lane, &call->reply->reason)) < 0)
		return socket;
	error = lane_claim(daemon, lane, call->client->process, &call->reply->reason);
	if (error)
		port_take_back(daemon, lane);
	else if (socket >= 0)
		call->sent = (struct control_fds){ 2, { socket, daemon->port.keeper } };
	*result = lane;
	return error;
}

bool lane_belongs_to(const struct call *call, uint32_t lane)
{
	const struct lane_slot *lanes = call->daemon->state->lanes;

	return lane != DAEMON_LANE && lane < MAX_LANES && lanes[lane].generation &&
	       lanes[lane].process == call->client->process;
}

int serve_add_lane(struct call *call)
{
	struct daemon *daemon = call->daemon;
	uint32_t lane = call->request->number;
	struct lane_header *header;
	int error;

	if (call->client->process == NO_PROCESS ||
	    (lane != NEW_SLOT && (!lane_belongs_to(call, lane) || daemon->nldev.lanes[lane])))
		return -EINVAL;
	header = map_sent(call->received->fds[0], LANE_RINGS_OFFSET);
	if (!header)
		return -ENOMEM;
	error = lane == NEW_SLOT ? claim_free_lane(call, &lane) : 0;
	if (error) {
		memory_unmap(header, LANE_RINGS_OFFSET);
		return error;
	}
	/* Counter sets do not outlive the daemon that made them. */
	for (uint32_t i = 0; i < min_u64(header->summaries_used, LANE_QPS); i++)
		header->summaries[i].counter_set = 0;
	daemon->lane_files[lane] = call_take_fd(call, 0);
	daemon->nldev.lanes[lane] = header;
	call->reply->number = lane;
	return 0;
}

int lane_files(const struct daemon *daemon, uint32_t lane, struct peer_files *files)
{
	const struct lane_slot *slot = &daemon->state->lanes[lane % MAX_LANES];

	if (lane >= MAX_LANES || (lane != DAEMON_LANE && !daemon->nldev.lanes[lane]))
		return -ENOENT;
	*files = (struct peer_files){ daemon->lane_files[lane], daemon->wake.fd, -1,
				      slot->generation };
	if (lane != DAEMON_LANE) {
		files->wake = daemon->processes[slot->process].wake_fd;
		files->process = daemon->processes[slot->process].file_fd;
	}
	return 0;
}

int serve_open_lane(struct call *call)
{
	struct peer_files files;
	int error = lane_files(call->daemon, call->request->number, &files);

	if (error)
		return error;
	call->sent = (struct control_fds){ files.process < 0 ? 2 : 3,
					   { files.lane, files.wake, files.process } };
	call->reply->number = files.generation;
	return 0;
}

/*
 * An idle peer may keep a dead lane's file mapped for long, but it need not keep the rings' pages.
 * Their locks stay, since a sender may be holding one.
 */
static void free_rings(int file, const struct lane_header *header)
{
	for (uint32_t sender = 0; sender < MAX_LANES; sender++)
		if (load_relaxed(&header->senders[sender / 64]) >> sender % 64 & 1)
			fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				  frame_ring_offset(sender) +
					  (off_t)offsetof(struct frame_ring, bytes),
				  FRAME_RING_SIZE);
}

static void remove_lane(struct daemon *daemon, uint32_t lane)
{
	nldev_forget_lane(&daemon->nldev, lane);
	groups_forget_lane(daemon->state, lane);
	capture_forget_lane(daemon->state, lane);
	store_release(&daemon->state->lanes[lane].generation, 0);
	port_take_back(daemon, lane);
	if (!daemon->nldev.lanes[lane])
		return;
	if (!daemon->stopping)
		free_rings(daemon->lane_files[lane], daemon->nldev.lanes[lane]);
	memory_unmap(daemon->nldev.lanes[lane], LANE_RINGS_OFFSET);
	daemon->nldev.lanes[lane] = NULL;
	fd_release(&daemon->lane_files[lane]);
}

void process_remove(struct daemon *daemon, uint32_t slot)
{
	struct attachment *attachment = &daemon->processes[slot];
	struct state *state = daemon->state;

	jobs_collect(daemon, slot);
	for (uint32_t lane = DAEMON_LANE + 1; lane < state->lanes_used; lane++)
		if (state->lanes[lane].generation && state->lanes[lane].process == slot)
			remove_lane(daemon, lane);
	usage_return_all(state, slot);
	store_release(&state->processes[slot].live, false);
	if (!attachment->client)
		return;
	attachment->client = NULL;
	memory_unmap(daemon->nldev.processes[slot], sizeof(struct process_file));
	daemon->nldev.processes[slot] = NULL;
	fd_release(&attachment->file_fd);
	fd_release(&attachment->wake_fd);
}

unsigned int processes_check_orphans(struct daemon *daemon)
{
	unsigned int orphans = 0;

	for (uint32_t slot = 0; slot < daemon->state->processes_used; slot++) {
		if (!is_orphan(daemon, slot))
			continue;
		if (lease_has_process(daemon->lease, slot))
			orphans++;
		else
			process_remove(daemon, slot);
	}
	/* A process that has called again still has its lanes to show. */
	for (uint32_t lane = DAEMON_LANE + 1; lane < daemon->state->lanes_used; lane++)
		orphans += daemon->state->lanes[lane].generation && !daemon->nldev.lanes[lane];
	return orphans;
}
