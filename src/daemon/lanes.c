#include "daemon/lanes.h"

#include <fcntl.h>

#include "base/fd.h"
#include "nldev/counter_sets.h"
#include "nldev/mappings.h"

void lanes_init(struct lanes *lanes, const struct state_file *file,
		const struct processes *processes, struct nldev *nldev)
{
	lanes->file = file;
	lanes->processes = processes;
	lanes->nldev = nldev;
}

int lanes_find_free(const struct lanes *lanes, unsigned int host, struct reason *reason)
{
	const struct state *state = lanes->file->state;
	int of_another_host = 0;

	for (uint32_t lane = DAEMON_LANE + 1; lane < MAX_LANES; lane++) {
		if (state->lanes[lane].generation)
			continue;
		if (lane >= state->lanes_used || state->lanes[lane].host == host)
			return (int)lane;
		of_another_host = (int)lane;
	}
	if (of_another_host)
		return of_another_host;
	return because(
		reason, ENOMEM,
		"all %d blocks of QP numbers are taken; use another UROCE_DIR for more processes",
		MAX_LANES);
}

/* What the lane has counted stays with the host that it leaves. */
static void move_lane(struct state *state, uint32_t lane, unsigned int host)
{
	struct lane_record *record = &state->records[lane];
	unsigned int old = state->lanes[lane].host;

	if (old == host)
		return;
	store_release(&state->lanes[lane].host, NO_HOST);
	if (old != NO_HOST && lane < state->lanes_used)
		for_each_host_device(device, state, old) {
			unsigned int index = device_index(state, device);

			state_add_counters(state, index,
					   &record->counters[device_number(state, index)]);
		}
	memset(record->counters, 0, sizeof(record->counters));
	store_release(&state->lanes[lane].host, host);
}

int lanes_claim(struct lanes *lanes, uint32_t lane, uint32_t process, struct reason *reason)
{
	struct state *state = lanes->file->state;
	struct lane_record *record = &state->records[lane];
	int error = state_file_reserve(lanes->file, record, sizeof(*record), reason);

	if (error)
		return error;
	if (lane != DAEMON_LANE)
		move_lane(state, lane, state->processes[process].host);
	memcpy(record->inherited, record->counters, sizeof(record->inherited));
	state->lanes[lane].process = process;
	store_release(&state->lanes_used, max_u64(state->lanes_used, lane + 1));
	store_release(&state->lanes[lane].generation, ++state->last_generation);
	return 0;
}

void lanes_set_inbox(struct lanes *lanes, uint32_t lane, struct lane_inbox inbox)
{
	lanes->inboxes[lane] = inbox;
	if (lane == DAEMON_LANE)
		return;
	/* Counter sets do not outlive the daemon that made them. */
	for (uint32_t i = 0; i < min_u64(inbox.header->summaries_used, LANE_QPS); i++)
		inbox.header->summaries[i].counter_set = 0;
	nldev_set_lane(lanes->nldev, lane, inbox.header);
}

bool lanes_has_inbox(const struct lanes *lanes, uint32_t lane)
{
	return lane < MAX_LANES && lanes->inboxes[lane].header;
}

/*
 * An idle peer may keep a dead lane's file mapped for long, but it need not keep the rings' pages.
 * Their headers stay, since a sender may still use one.
 */
static void free_rings(const struct lane_inbox *inbox)
{
	for (uint32_t sender = 0; sender < MAX_LANES; sender++)
		if (load_relaxed(&inbox->header->senders[sender / 64]) >> sender % 64 & 1)
			fallocate(inbox->file_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				  frame_ring_offset(sender) +
					  (off_t)offsetof(struct frame_ring, bytes),
				  FRAME_RING_SIZE);
}

void lanes_drop_inbox(struct lanes *lanes, uint32_t lane)
{
	struct lane_inbox *inbox = &lanes->inboxes[lane];

	if (!inbox->header)
		return;
	nldev_forget_lane(lanes->nldev, lane);
	nldev_set_lane(lanes->nldev, lane, NULL);
	memory_unmap(inbox->header, LANE_RINGS_OFFSET);
	inbox->header = NULL;
	fd_release(&inbox->file_fd);
}

void lanes_release(struct lanes *lanes, uint32_t lane, bool owner_ended)
{
	store_release(&lanes->file->state->lanes[lane].generation, 0);
	state_withdraw_routes(lanes->file->state);
	if (owner_ended && lanes_has_inbox(lanes, lane))
		free_rings(&lanes->inboxes[lane]);
	lanes_drop_inbox(lanes, lane);
}

int lanes_get_files(const struct lanes *lanes, uint32_t lane, struct peer_files *files)
{
	const struct lane_slot *slot;

	if (!lanes_has_inbox(lanes, lane))
		return -ENOENT;
	slot = &lanes->file->state->lanes[lane];
	*files = (struct peer_files){ lanes->inboxes[lane].file_fd, lanes->inboxes[lane].wake_fd,
				      -1, slot->generation };
	if (lane != DAEMON_LANE)
		files->process = processes_files(lanes->processes, slot->process)->file_fd;
	return 0;
}

int lanes_serve_open(const struct lanes *lanes, struct call *call)
{
	struct peer_files files;
	int error = lanes_get_files(lanes, call->request->number, &files);

	if (error)
		return error;
	call->sent = (struct control_fds){ files.process < 0 ? 2 : 3,
					   { files.lane, files.wake, files.process } };
	call->reply->number = files.generation;
	return 0;
}

bool lane_belongs_to(const struct state *state, uint32_t lane, uint32_t process)
{
	return lane != DAEMON_LANE && lane < MAX_LANES && state->lanes[lane].generation &&
	       state->lanes[lane].process == process;
}
