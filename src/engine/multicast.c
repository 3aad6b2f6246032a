/* The multicast groups that a lane's QPs are attached to. */
#include <stdlib.h>

#include "engine/lane.h"

struct group {
	struct list node;
	union ibv_gid gid;
	unsigned int device;
	int socket; /* negative without a wire */
	uint32_t count;
	struct qp_object *qps[MAX_MULTICAST_QPS];
};

static struct group *find_group(struct lane *lane, unsigned int device, const union ibv_gid *gid)
{
	list_for_each(group, &lane->groups, struct group, node)
		if (group->device == device && gid_equal(&group->gid, gid))
			return group;
	return NULL;
}

static int find_member(const struct group *group, const struct qp_object *qp)
{
	for (uint32_t i = 0; group && i < group->count; i++)
		if (group->qps[i] == qp)
			return (int)i;
	return -ENOENT;
}

static int tell_daemon(struct lane *lane, enum control_op op, const struct group *group)
{
	struct control_request request = {
		.op = op, .number = lane->link.lane, .device = group->device, .gid = group->gid
	};
	struct control_reply reply;

	return process_call(lane->process, &request, NULL, &reply, NULL);
}

static void close_if_empty(struct lane *lane, struct group *group)
{
	if (group->count)
		return;
	link_leave(&lane->link, &group->socket);
	list_remove(&group->node);
	free(group);
}

static int open_group(struct lane *lane, const struct context *context, const union ibv_gid *gid,
		      struct group **result)
{
	struct group *group = calloc(1, sizeof(*group));
	struct reason reason;

	if (!group)
		return -ENOMEM;
	*group = (struct group){ .gid = *gid, .device = context->device_index, .socket = -1 };
	if (device_on_wire(context->device)) {
		int socket = link_join(&lane->link, group->device, gid, &reason);

		if (socket < 0) {
			free(group);
			log_warn("%s: %s", context->device->name, reason.text);
			return socket;
		}
		group->socket = socket;
		lane_update_watch(lane);
	}
	list_append(&lane->groups, &group->node);
	*result = group;
	return 0;
}

static int attach_locked(struct qp_object *qp, const union ibv_gid *gid)
{
	const struct context *context = qp->object.context;
	struct group *group = find_group(qp->lane, context->device_index, gid);
	int error;

	if (find_member(group, qp) >= 0)
		return 0;
	if (!group && (error = open_group(qp->lane, context, gid, &group)))
		return error;
	error = group->count == MAX_MULTICAST_QPS
			? -ENOMEM
			: tell_daemon(qp->lane, CONTROL_JOIN_GROUP, group);
	if (error) {
		close_if_empty(qp->lane, group);
		return error;
	}
	group->qps[group->count++] = qp;
	qp->groups++;
	return 0;
}

int multicast_attach(struct qp_object *qp, const union ibv_gid *gid)
{
	int error;

	if (qp->qp.type != IBV_QPT_UD || !gid_is_multicast(gid))
		return refuse(EINVAL,
			      "cannot attach QP 0x%x to %s; give a UD QP and a multicast GID",
			      qp->qp.qpn, gid_format(gid).text);
	lane_lock(qp->lane);
	error = attach_locked(qp, gid);
	lane_unlock(qp->lane);
	return error;
}

static int detach_locked(struct qp_object *qp, struct group *group)
{
	int index = find_member(group, qp);

	if (index < 0)
		return -EINVAL;
	group->qps[index] = group->qps[--group->count];
	qp->groups--;
	tell_daemon(qp->lane, CONTROL_LEAVE_GROUP, group);
	close_if_empty(qp->lane, group);
	return 0;
}

int multicast_detach(struct qp_object *qp, const union ibv_gid *gid)
{
	int error;

	lane_lock(qp->lane);
	lane_catch_up(qp->lane);
	error = detach_locked(qp, find_group(qp->lane, qp->object.context->device_index, gid));
	lane_unlock(qp->lane);
	return error;
}

void multicast_detach_all(struct qp_object *qp)
{
	if (!qp->groups)
		return;
	lane_lock(qp->lane);
	list_for_each(group, &qp->lane->groups, struct group, node)
		detach_locked(qp, group);
	lane_unlock(qp->lane);
}

bool multicast_deliver(struct lane *lane, unsigned int device, const struct packet *packet,
		       const struct flow *flow)
{
	const struct group *group = find_group(lane, device, &flow->dgid);

	for (uint32_t i = 0; group && i < group->count; i++)
		lane_deliver(group->qps[i], packet, flow);
	return group;
}
