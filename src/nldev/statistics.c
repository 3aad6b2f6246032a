/* `rdma statistic`. */
#include "nldev/internal.h"

#define QP_ENTRY_SIZE 12

static void begin_for_port(struct exchange *exchange)
{
	message_begin(exchange);
	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
}

/* Gives values, or indexes if there is no snapshot. */
static void put_counters(struct exchange *exchange, const struct snapshot *snapshot, bool resources)
{
	struct nlattr *table = nest_begin(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

	for (unsigned int i = 0; i < counter_name_count; i++) {
		struct counter_name counter = counter_name_at(i);
		struct nlattr *entry;

		if ((counter.info->group == GROUP_RESOURCE) != resources)
			continue;
		entry = nest_begin(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
		put_string(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, counter.name);
		if (snapshot)
			put_u64(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE,
				snapshot_value(snapshot, counter.info));
		else
			put_u32(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i);
		nest_end(exchange, entry);
	}
	nest_end(exchange, table);
}

/* All the counters do not fit one message, so the resource gauges follow in a second. */
static int send_port_counters(struct exchange *exchange, const struct snapshot *snapshot)
{
	for (int resources = 0; resources < 2; resources++) {
		begin_for_port(exchange);
		put_counters(exchange, snapshot, resources);
		message_send(exchange);
	}
	return 0;
}

int answer_stat_status(struct exchange *exchange)
{
	return send_port_counters(exchange, NULL);
}

/* Returns the first member that did not fit, or NULL. */
static struct set_member *put_members(struct exchange *exchange, const struct counter_set *set,
				      struct set_member *member)
{
	struct nlattr *table = nest_begin(exchange, RDMA_NLDEV_ATTR_RES_QP);

	for (; member && exchange->message->nlmsg_len + QP_ENTRY_SIZE <= MAX_NETLINK_MESSAGE;
	     member = list_next(&set->members, member, struct set_member, node))
		put_qp_entry(exchange, member->qpn);
	nest_end(exchange, table);
	return member;
}

static void describe_set(struct exchange *exchange, const struct counter_set *set)
{
	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u32(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, set->id);
	put_u32(exchange, RDMA_NLDEV_ATTR_STAT_MODE,
		set->mask ? RDMA_COUNTER_MODE_AUTO : RDMA_COUNTER_MODE_MANUAL);
	if (set->mask & RDMA_COUNTER_MASK_QP_TYPE)
		put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, set->qp_type);
	if (set->mask != RDMA_COUNTER_MASK_QP_TYPE)
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_PID, set->pid);
}

/* A set with many QPs goes on in further messages, which repeat no values. */
static void send_set(struct exchange *exchange, const struct counter_set *set)
{
	struct set_member *member = list_first(&set->members, struct set_member, node);
	struct snapshot snapshot;

	counter_set_read(exchange->nldev, set, &snapshot);
	for (bool first = true; member; first = false) {
		struct nlattr *table, *entry;

		message_begin(exchange);
		table = nest_begin(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER);
		entry = nest_begin(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY);
		describe_set(exchange, set);
		if (first)
			put_counters(exchange, &snapshot, false);
		else
			nest_end(exchange, nest_begin(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS));
		member = put_members(exchange, set, member);
		nest_end(exchange, entry);
		nest_end(exchange, table);
		message_send(exchange);
	}
}

static int answer_sets(struct exchange *exchange)
{
	list_for_each(set, &exchange->nldev->counter_sets, struct counter_set, node)
		if (set->device == exchange->device_index)
			send_set(exchange, set);
	return 0;
}

/* `rdma` asks for one set only to unbind its QPs, so they get the room that values would take. */
static int answer_one_set(struct exchange *exchange, uint32_t id)
{
	const struct counter_set *set =
		counter_set_find(exchange->nldev, exchange->device_index, id);

	if (!set)
		return -ENOENT;
	message_begin(exchange);
	describe_set(exchange, set);
	if (put_members(exchange, set, list_first(&set->members, struct set_member, node)))
		return -EMSGSIZE;
	message_send(exchange);
	return 0;
}

static int answer_mode(struct exchange *exchange)
{
	begin_for_port(exchange);
	put_u32(exchange, RDMA_NLDEV_ATTR_STAT_MODE,
		counter_set_current_mode(exchange->nldev, exchange->device_index));
	if (exchange->device->auto_counter_mask)
		put_u32(exchange, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK,
			exchange->device->auto_counter_mask);
	message_send(exchange);
	return 0;
}

int answer_stat_get(struct exchange *exchange)
{
	struct snapshot snapshot;
	uint32_t resource, id;

	if (!request_u32(exchange, RDMA_NLDEV_ATTR_STAT_RES, &resource)) {
		state_snapshot(exchange->nldev->state, exchange->device_index, &snapshot);
		return send_port_counters(exchange, &snapshot);
	}
	if (resource == RDMA_NLDEV_ATTR_RES_MR)
		return answer_objects(exchange);
	if (resource != RDMA_NLDEV_ATTR_RES_QP)
		return -EINVAL;
	if (exchange->dump)
		return answer_sets(exchange);
	return request_u32(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id)
		       ? answer_one_set(exchange, id)
		       : answer_mode(exchange);
}

static int confirm_binding(struct exchange *exchange, uint32_t id, uint32_t qpn)
{
	begin_for_port(exchange);
	put_u32(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, id);
	put_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	message_send(exchange);
	return 0;
}

int answer_stat_set(struct exchange *exchange)
{
	const struct nlattr *optional = exchange->attributes[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS];
	uint32_t mode, mask = 0, qpn, id = 0;
	int error;

	if (optional) /* no counter is optional, so only the empty choice is right */
		return mnl_attr_get_payload_len(optional) ? -EINVAL : 0;
	if (!request_u32(exchange, RDMA_NLDEV_ATTR_STAT_MODE, &mode))
		return -EINVAL;
	if (mode != RDMA_COUNTER_MODE_MANUAL) {
		request_u32(exchange, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, &mask);
		return counter_set_mode(exchange->nldev, exchange->device_index, mask);
	}
	if (!request_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, &qpn) ||
	    (request_u32(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id) && !id))
		return -EINVAL;
	error = counter_set_bind(exchange->nldev, exchange->device_index, qpn, &id);
	return error ? error : confirm_binding(exchange, id, qpn);
}

int answer_stat_delete(struct exchange *exchange)
{
	uint32_t qpn, id;
	int error;

	if (!request_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, &qpn) ||
	    !request_u32(exchange, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, &id))
		return -EINVAL;
	error = counter_set_unbind(exchange->nldev, exchange->device_index, qpn, id);
	return error ? error : confirm_binding(exchange, id, qpn);
}
