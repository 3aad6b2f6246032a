#include "daemon/capture.h"

#include "daemon/lanes.h"
#include "fault/table.h"

int capture_serve(struct state *state, struct call *call)
{
	uint32_t lane = call->request->number;
	uint64_t hosts;

	if (!lane_belongs_to(state, lane, call->process))
		return -EINVAL;
	if (state->capture.devices && state->capture.lane != lane)
		return because(&call->reply->reason, EBUSY,
			       "pid %d is capturing already; stop that capture first",
			       state->processes[state->lanes[state->capture.lane].process].pid);
	if (call->request->device)
		state->capture.left_out = 0;
	memcpy(&hosts, call->request->data, sizeof(hosts));
	store_relaxed(&state->capture.hosts, hosts);
	store_relaxed(&state->capture.lane, lane);
	store_release(&state->capture.devices, call->request->device);
	fault_table_update_interception(state);
	return 0;
}

void capture_forget_lane(struct state *state, uint32_t lane)
{
	if (state->capture.lane == lane)
		store_release(&state->capture.devices, 0);
	fault_table_update_interception(state);
}
