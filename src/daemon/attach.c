#include "daemon/attach.h"

#include "daemon/capture.h"
#include "daemon/groups.h"

int attach_process(const struct attachments *tables, struct call *call, pid_t pid)
{
	int error = processes_attach(tables->processes, call, pid);

	if (!error)
		port_recover(tables->port, &call->received->fds[2]);
	return error;
}

static int claim_free_lane(const struct attachments *tables, struct call *call, uint32_t *result)
{
	struct reason *reason = &call->reply->reason;
	int lane = lanes_find_free(tables->lanes, reason), socket = -1, error;

	if (lane < 0)
		return lane;
	if (port_is_needed(tables->port) && (socket = port_lend(tables->port, lane, reason)) < 0)
		return socket;
	error = lanes_claim(tables->lanes, lane, call->process, reason);
	if (error) {
		port_take_back(tables->port, lane);
		return error;
	}
	if (socket >= 0)
		call->sent = (struct control_fds){ 2, { socket, port_keeper(tables->port) } };
	*result = lane;
	return 0;
}

int attach_lane(const struct attachments *tables, struct call *call)
{
	uint32_t lane = call->request->number;
	struct lane_header *header;
	int error;

	if (call->process == NO_PROCESS ||
	    (lane != NEW_SLOT && (!lane_belongs_to(tables->state, lane, call->process) ||
				  lanes_has_inbox(tables->lanes, lane))))
		return -EINVAL;
	header = call_map_fd(call, 0, LANE_RINGS_OFFSET);
	if (!header)
		return -ENOMEM;
	error = lane == NEW_SLOT ? claim_free_lane(tables, call, &lane) : 0;
	if (error) {
		memory_unmap(header, LANE_RINGS_OFFSET);
		return error;
	}
	lanes_set_inbox(
		tables->lanes, lane,
		(struct lane_inbox){ header, call_take_fd(call, 0),
				     processes_files(tables->processes, call->process)->wake_fd });
	call->reply->number = lane;
	return 0;
}

static void detach_lane(const struct attachments *tables, uint32_t lane, bool ended)
{
	groups_forget_lane(tables->state, lane);
	capture_forget_lane(tables->state, lane);
	lanes_release(tables->lanes, lane, ended);
	port_take_back(tables->port, lane);
}

void detach_process(const struct attachments *tables, uint32_t slot, bool ended)
{
	jobs_collect(tables->jobs, slot);
	for (uint32_t lane = DAEMON_LANE + 1; lane < tables->state->lanes_used; lane++)
		if (lane_belongs_to(tables->state, lane, slot))
			detach_lane(tables, lane, ended);
	processes_remove(tables->processes, slot);
}

bool attach_check_orphans(const struct attachments *tables)
{
	const struct state *state = tables->state;
	bool waiting = false;

	for (uint32_t slot = 0; slot < state->processes_used; slot++) {
		if (!processes_is_orphan(tables->processes, slot))
			continue;
		if (processes_is_alive(tables->processes, slot))
			waiting = true;
		else
			detach_process(tables, slot, true);
	}
	for (uint32_t lane = DAEMON_LANE + 1; lane < state->lanes_used; lane++)
		waiting |= state->lanes[lane].generation && !lanes_has_inbox(tables->lanes, lane);
	return waiting;
}
