#include "daemon/groups.h"

#include "daemon/lanes.h"

static void set_attached(struct multicast_group *group, uint32_t lane, unsigned int qps)
{
	uint64_t *word = &group->lanes[lane / 64], bit = 1ULL << lane % 64, any = 0;

	group->attached[lane] = qps;
	store_release(word, qps ? *word | bit : *word & ~bit);
	for (unsigned int i = 0; i < LANE_WORDS; i++)
		any |= group->lanes[i];
	if (!any)
		memset(&group->gid, 0, sizeof(group->gid));
}

static int open_group(const struct state_file *file, struct call *call,
		      struct multicast_group **result)
{
	struct state *state = file->state;
	struct multicast_group *group = state->groups;
	int error;

	while (group < state->groups + state->groups_used && !gid_is_zero(&group->gid))
		group++;
	if (group == state->groups + MAX_MULTICAST_GROUPS)
		return because(&call->reply->reason, ENOMEM,
			       "out of multicast groups: %d in use; leave some",
			       MAX_MULTICAST_GROUPS);
	error = state_file_reserve(file, group, sizeof(*group), &call->reply->reason);
	if (error)
		return error;
	group->device = call->request->device;
	group->gid = call->request->gid;
	store_release(&state->groups_used, max_u64(state->groups_used, group - state->groups + 1));
	*result = group;
	return 0;
}

int groups_serve_join(const struct state_file *file, struct call *call)
{
	struct state *state = file->state;
	const struct control_request *request = call->request;
	struct multicast_group *group = state_find_group(state, request->device, &request->gid);
	unsigned int attached = 0;
	int error;

	if (!lane_belongs_to(state, request->number, call->process) ||
	    !gid_is_multicast(&request->gid) || request->device >= state->device_count)
		return -EINVAL;
	if (!group && (error = open_group(file, call, &group)))
		return error;
	for (uint32_t lane = 0; lane < MAX_LANES; lane++)
		attached += group->attached[lane];
	if (attached == MAX_MULTICAST_QPS)
		return because(&call->reply->reason, ENOMEM,
			       "group %s has %d QPs, the most that one can; detach some",
			       gid_format(&request->gid).text, MAX_MULTICAST_QPS);
	set_attached(group, request->number, group->attached[request->number] + 1);
	return 0;
}

int groups_serve_leave(struct state *state, struct call *call)
{
	const struct control_request *request = call->request;
	struct multicast_group *group = state_find_group(state, request->device, &request->gid);

	if (!group || !lane_belongs_to(state, request->number, call->process) ||
	    !group->attached[request->number])
		return -EINVAL;
	set_attached(group, request->number, group->attached[request->number] - 1);
	return 0;
}

void groups_forget_lane(struct state *state, uint32_t lane)
{
	for (uint32_t i = 0; i < state->groups_used; i++)
		if (state->groups[i].attached[lane])
			set_attached(&state->groups[i], lane, 0);
}
