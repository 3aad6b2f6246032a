#include "nldev/counter_sets.h"

#include <stdlib.h>

#include "base/compat.h"

static struct qp_summary *find_qp(const struct nldev *nldev, uint32_t qpn)
{
	struct lane_header *header = qpn_lane(qpn) < MAX_LANES ? nldev->lanes[qpn_lane(qpn)] : NULL;

	return header ? lane_find_summary(header, qpn) : NULL;
}

static int32_t pid_of(const struct nldev *nldev, uint32_t qpn)
{
	return nldev->state->processes[nldev->state->lanes[qpn_lane(qpn)].process].pid;
}

static void add_member_counts(const struct nldev *nldev, const struct set_member *member,
			      uint64_t *cells)
{
	const struct qp_summary *qp = find_qp(nldev, member->qpn);

	for (unsigned int i = 0; qp && i < NAMED_COUNTERS; i++)
		cells[i] += load_relaxed(&qp->counters[i]) - member->baseline[i];
}

void counter_set_read(struct nldev *nldev, const struct counter_set *set, struct snapshot *snapshot)
{
	memset(snapshot, 0, sizeof(*snapshot));
	memcpy(snapshot->counters.cells, set->former_members, sizeof(set->former_members));
	list_for_each(member, &set->members, struct set_member, node)
		add_member_counts(nldev, member, snapshot->counters.cells);
}

struct counter_set *counter_set_find(struct nldev *nldev, unsigned int device, uint32_t id)
{
	list_for_each(set, &nldev->counter_sets, struct counter_set, node)
		if (set->id == id && set->device == device)
			return set;
	return NULL;
}

static void free_if_empty(struct counter_set *set)
{
	if (!list_empty(&set->members))
		return;
	list_remove(&set->node);
	free(set);
}

/* Joins `set`, or a new one if that is NULL. Returns the set's number, or 0 for lack of memory. */
static uint32_t join(struct nldev *nldev, struct counter_set *set, struct qp_summary *qp,
		     uint32_t qpn, uint32_t mask)
{
	struct set_member *member = calloc(1, sizeof(*member));

	if (member && !set && (set = calloc(1, sizeof(*set)))) {
		*set = (struct counter_set){ .id = ++nldev->last_counter_set,
					     .device = qp->device,
					     .mask = mask,
					     .qp_type = qp->type,
					     .pid = pid_of(nldev, qpn) };
		list_init(&set->members);
		list_append(&nldev->counter_sets, &set->node);
	}
	if (!member || !set) {
		free(member);
		return 0;
	}
	member->qpn = qpn;
	memcpy(member->baseline, qp->counters, sizeof(member->baseline));
	list_append(&set->members, &member->node);
	store_release(&qp->counter_set, set->id);
	return set->id;
}

/* Removes the members whose QP number matches in the bits of `mask`. */
static void remove_members(struct nldev *nldev, uint32_t qpn, uint32_t mask)
{
	list_for_each(set, &nldev->counter_sets, struct counter_set, node) {
		list_for_each(member, &set->members, struct set_member, node) {
			struct qp_summary *qp;

			if ((member->qpn ^ qpn) & mask)
				continue;
			add_member_counts(nldev, member, set->former_members);
			qp = find_qp(nldev, member->qpn);
			if (qp)
				store_release(&qp->counter_set, 0);
			list_remove(&member->node);
			free(member);
		}
		free_if_empty(set);
	}
}

void nldev_forget_qp(struct nldev *nldev, uint32_t qpn)
{
	remove_members(nldev, qpn, UINT32_MAX);
}

void nldev_forget_lane(struct nldev *nldev, uint32_t lane)
{
	remove_members(nldev, lane << QPN_INDEX_BITS, ~(LANE_QPS - 1U));
}

void nldev_bind_automatically(struct nldev *nldev, uint32_t qpn)
{
	struct qp_summary *qp = find_qp(nldev, qpn);
	struct counter_set *match = NULL;
	uint32_t mask = qp ? nldev->state->devices[qp->device % MAX_DEVICES].auto_counter_mask : 0;

	if (!mask || qp->counter_set)
		return;
	list_for_each(set, &nldev->counter_sets, struct counter_set, node)
		if (set->device == qp->device && set->mask == mask &&
		    (!(mask & RDMA_COUNTER_MASK_QP_TYPE) || set->qp_type == qp->type) &&
		    (!(mask & RDMA_COUNTER_MASK_PID) || set->pid == pid_of(nldev, qpn)))
			match = set;
	join(nldev, match, qp, qpn, mask);
}

enum rdma_nl_counter_mode counter_set_current_mode(struct nldev *nldev, unsigned int device)
{
	if (nldev->state->devices[device].auto_counter_mask)
		return RDMA_COUNTER_MODE_AUTO;
	list_for_each(set, &nldev->counter_sets, struct counter_set, node)
		if (set->device == device && !set->mask)
			return RDMA_COUNTER_MODE_MANUAL;
	return RDMA_COUNTER_MODE_NONE;
}

int counter_set_mode(struct nldev *nldev, unsigned int device, uint32_t mask)
{
	if (mask & ~(RDMA_COUNTER_MASK_QP_TYPE | RDMA_COUNTER_MASK_PID))
		return -EINVAL;
	if (mask && counter_set_current_mode(nldev, device) == RDMA_COUNTER_MODE_MANUAL)
		return -EBUSY;
	store_release(&nldev->state->devices[device].auto_counter_mask, mask);
	return 0;
}

int counter_set_bind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t *id)
{
	struct counter_set *set = counter_set_find(nldev, device, *id);
	struct qp_summary *qp = find_qp(nldev, qpn);

	if (!qp || qp->device != device || (*id && !set))
		return -ENOENT;
	if (counter_set_find(nldev, device, qp->counter_set) || (set && set->mask))
		return -EINVAL;
	*id = join(nldev, set, qp, qpn, 0);
	return *id ? 0 : -ENOMEM;
}

int counter_set_unbind(struct nldev *nldev, unsigned int device, uint32_t qpn, uint32_t id)
{
	const struct qp_summary *qp = find_qp(nldev, qpn);

	if (!qp || qp->device != device)
		return -ENOENT;
	if (!id || qp->counter_set != id)
		return -EINVAL;
	nldev_forget_qp(nldev, qpn);
	return 0;
}
