#include "nldev/statistics.h"

#include "nldev/counter_sets.h"
#include "nldev/resources.h"

#define QP_ENTRY_SIZE 12

static void begin_for_port(struct nldev_call *call)
{
	message_begin(call);
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
}

/* Gives values, or indexes if there is no snapshot. */
static void put_counters(struct nldev_call *call, const struct snapshot *snapshot, bool resources)
{
	struct nlattr *table = nest_begin(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

	for (unsigned int i = 0; i < counter_name_count; i++) {
		struct counter_name counter = counter_name_at(i);
		struct nlattr *entry;

		if ((counter.info->group == GROUP_RESOURCE) != resources)
			continue;
		entry = nest_begin(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
		put_string(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, counter.name);
		if (snapshot)
			put_u64(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE,
				snapshot_value(snapshot, counter.info));
		else
			put_u32(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i);
		nest_end(call, entry);
	}
	nest_end(call, table);
}

/* All the counters do not fit one message, so the resource gauges follow in a second. */
static int send_port_counters(struct nldev_call *call, const struct snapshot *snapshot)
{
	for (int resources = 0; resources < 2; resources++) {
		begin_for_port(call);
		put_counters(call, snapshot, resources);
		message_send(call);
	}
	return 0;
}

int answer_stat_status(struct nldev_call *call)
{
	return send_port_counters(call, NULL);
}

/* Returns the first member that did not fit, or NULL. */
static struct set_member *put_members(struct nldev_call *call, const struct counter_set *set,
				      struct set_member *member)
{
	struct nlattr *table = nest_begin(call, RDMA_NLDEV_ATTR_RES_QP);

	for (; member && call->message->nlmsg_len + QP_ENTRY_SIZE <= MAX_NETLINK_MESSAGE;
	     member = list_next(&set->members, member, struct set_member, node))
		put_qp_entry(call, member->qpn);
	nest_end(call, table);
	return member;
}

static void describe_set(struct nldev_call *call, const struct counter_set *set)
{
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u32(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, set->id);
	put_u32(call, RDMA_NLDEV_ATTR_STAT_MODE,
		set->mask ? RDMA_COUNTER_MODE_AUTO : RDMA_COUNTER_MODE_MANUAL);
	if (set->mask & RDMA_COUNTER_MASK_QP_TYPE)
		put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, set->qp_type);
	if (set->mask != RDMA_COUNTER_MASK_QP_TYPE)
		put_u32(call, RDMA_NLDEV_ATTR_RES_PID, set->pid);
}

/* A set with many QPs goes on in further messages, which repeat no values. */
static void send_set(struct nldev_call *call, const struct counter_set *set)
{
	struct set_member *member = list_first(&set->members, struct set_member, node);
	struct snapshot snapshot;

	counter_set_read(call->nldev, set, &snapshot);
	for (bool first = true; member; first = false) {
		struct nlattr *table, *entry;

		message_begin(call);
		table = nest_begin(call, RDMA_NLDEV_ATTR_STAT_COUNTER);
		entry = nest_begin(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY);
		describe_set(call, set);
		if (first)
			put_counters(call, &snapshot, false);
		else
			nest_end(call, nest_begin(call, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS));
		member = put_members(call, set, member);
		nest_end(call, entry);
		nest_end(call, table);
		message_send(call);
	}
}

static int answer_sets(struct nldev_call *call)
{
	list_for_each(set, &call->nldev->counter_sets, struct counter_set, node)
		if (set->device == call->device_index)
			send_set(call, set);
	return 0;
}

/* `rdma` asks for one set only to unbind its QPs, so they get the room that values would take. */
static int answer_one_set(struct nldev_call *call, uint32_t id)
{
	const struct counter_set *set = counter_set_find(call->nldev, call->device_index, id);

	if (!set)
		return -ENOENT;
	message_begin(call);
	describe_set(call, set);
	if (put_members(call, set, list_first(&set->members, struct set_member, node)))
		return -EMSGSIZE;
	message_send(call);
	return 0;
}

static int answer_mode(struct nldev_call *call)
{
	begin_for_port(call);
	put_u32(call, RDMA_NLDEV_ATTR_STAT_MODE,
		counter_set_current_mode(call->nldev, call->device_index));
	if (call->device->auto_counter_mask)
		put_u32(call, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, call->device->auto_counter_mask);
	message_send(call);
	return 0;
}

int answer_stat_get(struct nldev_call *call)
{
	struct snapshot snapshot;
	uint32_t resource, id;

	if (!request_u32(call, RDMA_NLDEV_ATTR_STAT_RES, &resource)) {
		state_snapshot(call->nldev->state, call->device_index, &snapshot);
		return send_port_counters(call, &snapshot);
	}
	if (resource == RDMA_NLDEV_ATTR_RES_MR)
		return answer_objects(call);
	if (resource != RDMA_NLDEV_ATTR_RES_QP)
		return -EINVAL;
	if (call->dump)
		return answer_sets(call);
	return request_u32(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id) ? answer_one_set(call, id)
								       : answer_mode(call);
}

static int confirm_binding(struct nldev_call *call, uint32_t id, uint32_t qpn)
{
	begin_for_port(call);
	put_u32(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, id);
	put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	message_send(call);
	return 0;
}

int answer_stat_set(struct nldev_call *call)
{
	const struct nlattr *optional = call->attributes[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS];
	uint32_t mode, mask = 0, qpn, id = 0;
	int error;

	if (optional) /* no counter is optional, so only an empty list is valid */
		return mnl_attr_get_payload_len(optional) ? -EINVAL : 0;
	if (!request_u32(call, RDMA_NLDEV_ATTR_STAT_MODE, &mode))
		return -EINVAL;
	if (mode != RDMA_COUNTER_MODE_MANUAL) {
		request_u32(call, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, &mask);
		return counter_set_mode(call->nldev, call->device_index, mask);
	}
	if (!request_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, &qpn) ||
	    (request_u32(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id) && !id))
		return -EINVAL;
	error = counter_set_bind(call->nldev, call->device_index, qpn, &id);
	return error ? error : confirm_binding(call, id, qpn);
}

int answer_stat_delete(struct nldev_call *call)
{
	uint32_t qpn, id;
	int error;

	if (!request_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, &qpn) ||
	    !request_u32(call, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id))
		return -EINVAL;
	error = counter_set_unbind(call->nldev, call->device_index, qpn, id);
	return error ? error : confirm_binding(call, id, qpn);
}
