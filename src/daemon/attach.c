#include "daemon/attach.h"

#include "daemon/capture.h"
#include "daemon/groups.h"

int attach_process(const struct attachments *tables, struct call *call, pid_t pid)
{
	int error = processes_attach(tables->processes, call, pid);

	return error ? error
		     : port_recover(tables->port, &call->received->fds[2], &call->reply->reason);
}

/* If the port is taken, an orphan with a lane is what holds it. */
static int lend_socket(const struct attachments *tables, uint32_t lane, struct reason *reason)
{
	const struct state *state = tables->state;
	int socket = port_lend(tables->port, lane, reason);

	for (uint32_t i = DAEMON_LANE + 1; socket == -EADDRINUSE && i < state->lanes_used; i++) {
		uint32_t slot = state->lanes[i].process;

		if (state->lanes[i].generation && processes_is_orphan(tables->processes, slot))
			return because(
				reason, EADDRINUSE,
				"UDP port 4791 is held by pid %d (%.16s), which has not run since the daemon was replaced; continue or kill it",
				state->processes[slot].pid, state->processes[slot].command);
	}
	return socket;
}

static int claim_free_lane(const struct attachments *tables, struct call *call, uint32_t *result)
{
	struct reason *reason = &call->reply->reason;
	unsigned int host = tables->state->processes[call->process].host;
	int lane = lanes_find_free(tables->lanes, host, reason), socket = -1, error;

	if (lane < 0)
		return lane;
	if (port_is_needed(tables->port) && (socket = lend_socket(tables, lane, reason)) < 0)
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
	/* It may have died between writing a frame and waking its reader. */
	processes_wake_soon(tables->processes);
}

static bool is_half_adopted(const struct attachments *tables, uint32_t slot)
{
	for (uint32_t lane = DAEMON_LANE + 1; lane < tables->state->lanes_used; lane++)
		if (lane_belongs_to(tables->state, lane, slot) &&
		    !lanes_has_inbox(tables->lanes, lane))
			return processes_is_alive(tables->processes, slot);
	return false;
}

static void make_orphan(const struct attachments *tables, uint32_t slot)
{
	for (uint32_t lane = DAEMON_LANE + 1; lane < tables->state->lanes_used; lane++)
		if (lane_belongs_to(tables->state, lane, slot))
			lanes_drop_inbox(tables->lanes, lane);
	processes_make_orphan(tables->processes, slot);
}

void detach_process(const struct attachments *tables, uint32_t slot, bool ended)
{
	/* A process whose adoption fails part of the way hangs up, and tries again later. */
	if (is_half_adopted(tables, slot)) {
		make_orphan(tables, slot);
		return;
	}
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
