/* Requests and their framing, and the answers about devices and ports. */
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>

#include "nldev/internal.h"

void nldev_init(struct nldev *nldev, struct state *state, const struct cm *cm)
{
	nldev->state = state;
	nldev->cm = cm;
	list_init(&nldev->counter_sets);
}

static void begin_bare(struct exchange *exchange, uint16_t type)
{
	memset(exchange->buffer, 0, sizeof(exchange->buffer));
	exchange->message = mnl_nlmsg_put_header(exchange->buffer);
	exchange->message->nlmsg_type = type;
	exchange->message->nlmsg_flags = exchange->dump && type != NLMSG_ERROR ? NLM_F_MULTI : 0;
	exchange->message->nlmsg_seq = exchange->request->nlmsg_seq;
}

void message_begin(struct exchange *exchange)
{
	begin_bare(exchange, exchange->request->nlmsg_type);
	put_u32(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, exchange->device_index);
	put_string(exchange, RDMA_NLDEV_ATTR_DEV_NAME, exchange->device->name);
}

void message_send(struct exchange *exchange)
{
	exchange->sink(exchange->context, exchange->message, exchange->message->nlmsg_len);
}

bool request_u32(const struct exchange *exchange, uint16_t type, uint32_t *value)
{
	const struct nlattr *attribute = exchange->attributes[type];

	if (!attribute || mnl_attr_get_payload_len(attribute) < sizeof(*value))
		return false;
	*value = mnl_attr_get_u32(attribute);
	return true;
}

static int answer_device(struct exchange *exchange)
{
	message_begin(exchange);
	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u64(exchange, RDMA_NLDEV_ATTR_CAP_FLAGS, DEVICE_CAP_FLAGS);
	put_string(exchange, RDMA_NLDEV_ATTR_FW_VERSION, UROCE_VERSION);
	put_u64(exchange, RDMA_NLDEV_ATTR_NODE_GUID, be64toh(exchange->device->guid));
	put_u64(exchange, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, be64toh(exchange->device->guid));
	put_u8(exchange, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
	put_u8(exchange, RDMA_NLDEV_ATTR_DEV_DIM, 0);
	put_string(exchange, RDMA_NLDEV_ATTR_DEV_PROTOCOL, "roce");
	message_send(exchange);
	return 0;
}

static int answer_port(struct exchange *exchange)
{
	const struct device *device = exchange->device;

	message_begin(exchange);
	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u8(exchange, RDMA_NLDEV_ATTR_PORT_STATE, device_port_state(device));
	put_u8(exchange, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, device_phys_state(device));
	put_u32(exchange, RDMA_NLDEV_ATTR_NDEV_INDEX, device->ifindex);
	put_string(exchange, RDMA_NLDEV_ATTR_NDEV_NAME, device->netdev);
	message_send(exchange);
	return 0;
}

static int answer_system(struct exchange *exchange)
{
	begin_bare(exchange, exchange->request->nlmsg_type);
	put_u8(exchange, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 0);
	/* Nothing is pinned, so fork() needs no precautions. */
	put_u8(exchange, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	message_send(exchange);
	return 0;
}

static bool asks_for(const struct exchange *exchange, const char *kind)
{
	const struct nlattr *type = exchange->attributes[RDMA_NLDEV_ATTR_CHARDEV_TYPE];

	return type && mnl_attr_get_payload_len(type) > strlen(kind) &&
	       !memcmp(mnl_attr_get_payload(type), kind, strlen(kind) + 1);
}

static int send_node(struct exchange *exchange, const char *name, uint32_t major, uint32_t minor,
		     uint64_t abi)
{
	put_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	put_u64(exchange, RDMA_NLDEV_ATTR_CHARDEV,
		(minor & 0xff) | major << 8 | (minor & ~0xff) << 12);
	put_u64(exchange, RDMA_NLDEV_ATTR_CHARDEV_ABI, abi);
	message_send(exchange);
	return 0;
}

static int answer_node(struct exchange *exchange)
{
	unsigned int index = exchange->device_index;
	char name[24];

	begin_bare(exchange, exchange->request->nlmsg_type);
	if (asks_for(exchange, "rdma_cm"))
		return send_node(exchange, "rdma_cm", MISC_MAJOR, RDMA_CM_MINOR,
				 RDMA_CM_ABI_VERSION);
	if (exchange->device && asks_for(exchange, "umad")) {
		snprintf(name, sizeof(name), "umad%u", index);
		return send_node(exchange, name, INFINIBAND_MAJOR, UMAD_MINOR_BASE + index,
				 UMAD_ABI_VERSION);
	}
	if (!exchange->device || !asks_for(exchange, "uverbs"))
		return -ENOENT;
	/* This is what binds the rxe provider to a device of any name. */
	put_u32(exchange, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, RDMA_DRIVER_RXE);
	snprintf(name, sizeof(name), "uverbs%u", index);
	return send_node(exchange, name, INFINIBAND_MAJOR, UVERBS_MINOR_BASE + index,
			 RXE_ABI_VERSION);
}

static nldev_handler *const handlers[] = {
	[RDMA_NLDEV_CMD_GET] = answer_device,
	[RDMA_NLDEV_CMD_PORT_GET] = answer_port,
	[RDMA_NLDEV_CMD_SYS_GET] = answer_system,
	[RDMA_NLDEV_CMD_GET_CHARDEV] = answer_node,
	[RDMA_NLDEV_CMD_RES_GET] = answer_summary,
	[RDMA_NLDEV_CMD_RES_QP_GET] = answer_qps,
	[RDMA_NLDEV_CMD_RES_CM_ID_GET] = answer_cm_ids,
	[RDMA_NLDEV_CMD_RES_CQ_GET] = answer_objects,
	[RDMA_NLDEV_CMD_RES_MR_GET] = answer_objects,
	[RDMA_NLDEV_CMD_RES_PD_GET] = answer_objects,
	[RDMA_NLDEV_CMD_RES_CTX_GET] = answer_objects,
	[RDMA_NLDEV_CMD_RES_SRQ_GET] = answer_objects,
	[RDMA_NLDEV_CMD_STAT_GET] = answer_stat_get,
	[RDMA_NLDEV_CMD_STAT_SET] = answer_stat_set,
	[RDMA_NLDEV_CMD_STAT_DEL] = answer_stat_delete,
	[RDMA_NLDEV_CMD_STAT_GET_STATUS] = answer_stat_status,
};

static int keep_attribute(const struct nlattr *attribute, void *context)
{
	struct exchange *exchange = context;

	if (mnl_attr_get_type(attribute) < RDMA_NLDEV_ATTR_MAX)
		exchange->attributes[mnl_attr_get_type(attribute)] = attribute;
	return MNL_CB_OK;
}

static int run_on(struct exchange *exchange, nldev_handler *handler, uint32_t index)
{
	if (index >= exchange->nldev->state->device_count)
		return -EINVAL;
	exchange->device_index = index;
	exchange->device = &exchange->nldev->state->devices[index];
	return handler(exchange);
}

static int dispatch(struct exchange *exchange)
{
	uint16_t type = exchange->request->nlmsg_type, command = RDMA_NL_GET_OP(type);
	nldev_handler *handler = command < ARRAY_SIZE(handlers) ? handlers[command] : NULL;
	uint32_t index, port;
	int error = 0;

	if (RDMA_NL_GET_CLIENT(type) != RDMA_NL_NLDEV || !handler)
		return -EOPNOTSUPP;
	mnl_attr_parse_payload(mnl_nlmsg_get_payload(exchange->request),
			       mnl_nlmsg_get_payload_len(exchange->request) & ~3UL, keep_attribute,
			       exchange);
	if (request_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, &port) && port != PORT_NUMBER)
		return -EINVAL;
	if (request_u32(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, &index))
		return run_on(exchange, handler, index);
	if (handler == answer_system || handler == answer_node)
		return handler(exchange);
	if (!exchange->dump)
		return -EINVAL;
	for (index = 0; !error && index < exchange->nldev->state->device_count; index++)
		error = run_on(exchange, handler, index);
	return error;
}

static void conclude(struct exchange *exchange, int error)
{
	if (exchange->dump && !error) {
		begin_bare(exchange, NLMSG_DONE);
		mnl_nlmsg_put_extra_header(exchange->message, sizeof(int));
	} else if (error || exchange->request->nlmsg_flags & NLM_F_ACK) {
		begin_bare(exchange, NLMSG_ERROR);
		*(struct nlmsgerr *)mnl_nlmsg_put_extra_header(exchange->message,
							       sizeof(struct nlmsgerr)) =
			(struct nlmsgerr){ error, *exchange->request };
		exchange->message->nlmsg_flags |= NLM_F_CAPPED;
	} else {
		return;
	}
	message_send(exchange);
}

void nldev_answer(struct nldev *nldev, const void *datagram, size_t length, nldev_sink *sink,
		  void *context)
{
	for (size_t offset = 0; offset + sizeof(struct nlmsghdr) <= length;) {
		const struct nlmsghdr *request = (const void *)((const char *)datagram + offset);
		struct exchange exchange = { .nldev = nldev,
					     .request = request,
					     .sink = sink,
					     .context = context,
					     .dump = (request->nlmsg_flags & NLM_F_DUMP) ==
						     NLM_F_DUMP };

		if (request->nlmsg_len < sizeof(*request) || request->nlmsg_len > length - offset)
			return;
		conclude(&exchange, dispatch(&exchange));
		offset += MNL_ALIGN(request->nlmsg_len);
	}
}
