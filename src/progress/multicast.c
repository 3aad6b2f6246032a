#include "progress/multicast.h"

#include <stdlib.h>

#include "link/groups.h"
#include "progress/deliver.h"
#include "progress/locking.h"
#include "progress/progress.h"

static int find_member(const struct group *group, const struct lane_qp *qp)
{
	for (uint32_t i = 0; group && i < group->count; i++)
		if (group->qps[i] == qp)
			return (int)i;
	return -ENOENT;
}

static int tell_daemon(const struct lane_qp *qp, enum control_op op, const union ibv_gid *gid)
{
	struct control_request request = {
		.op = op, .number = qp->lane->number, .device = qp->summary->device, .gid = *gid
	};
	struct control_reply reply;

	return client_call(qp->lane->engine->client, &request, NULL, &reply, NULL);
}

static int open_group(struct lane *lane, unsigned int index, const union ibv_gid *gid,
		      struct group **result)
{
	const struct device *device = &lane->engine->client->state->devices[index];
	struct group *group = calloc(1, sizeof(*group));
	struct reason reason;

	if (!group)
		return -ENOMEM;
	*group = (struct group){ .gid = *gid, .device = index, .socket = -1 };
	if (device_on_wire(device)) {
		int socket = link_join(&lane->link, index, gid, &reason);

		if (socket < 0) {
			free(group);
			log_warn("%s: %s", device->name, reason.text);
			return socket;
		}
		group->socket = socket;
		lane_watch_sockets(lane, !lane_is_polled(lane));
	}
	list_append(&lane->groups, &group->node);
	*result = group;
	return 0;
}

static int add_member(struct lane_qp *qp, struct group *group, const union ibv_gid *gid)
{
	int error;

	lane_lock(qp->lane);
	error = group ? 0 : open_group(qp->lane, qp->summary->device, gid, &group);
	if (!error) {
		group->qps[group->count++] = qp;
		qp->groups++;
	}
	lane_flush_and_unlock(qp->lane);
	return error;
}

int multicast_attach(struct lane_qp *qp, const union ibv_gid *gid)
{
	struct group *group = lane_find_group(qp->lane, qp->summary->device, gid);
	int error;

	if (qp->qp.service.connected || !gid_is_multicast(gid))
		return refuse(EINVAL,
			      "cannot attach QP 0x%x to %s; give a UD QP and a multicast GID",
			      qp->qp.qpn, gid_format(gid).text);
	if (find_member(group, qp) >= 0)
		return 0;
	if (group && group->count == MAX_MULTICAST_QPS)
		return refuse(ENOMEM, "group %s has %d QPs, the most that one can; detach some",
			      gid_format(gid).text, MAX_MULTICAST_QPS);
	error = tell_daemon(qp, CONTROL_JOIN_GROUP, gid);
	if (!error && (error = add_member(qp, group, gid)))
		tell_daemon(qp, CONTROL_LEAVE_GROUP, gid);
	return error;
}

int multicast_detach(struct lane_qp *qp, const union ibv_gid *gid)
{
	struct lane *lane = qp->lane;
	struct group *group = lane_find_group(lane, qp->summary->device, gid);
	int index = find_member(group, qp);

	if (index < 0)
		return -EINVAL;
	tell_daemon(qp, CONTROL_LEAVE_GROUP, gid);
	lane_lock(lane);
	lane_catch_up(lane);
	group->qps[index] = group->qps[--group->count];
	qp->groups--;
	if (!group->count) {
		link_leave(&lane->link, &group->socket);
		list_remove(&group->node);
		free(group);
	}
	lane_flush_and_unlock(lane);
	return 0;
}

const union ibv_gid *multicast_any_group(const struct lane_qp *qp)
{
	if (!qp->groups)
		return NULL;
	list_for_each(group, &qp->lane->groups, struct group, node)
		if (find_member(group, qp) >= 0)
			return &group->gid;
	return NULL;
}
