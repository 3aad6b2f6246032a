#include "nldev/nldev.h"

#include "nldev/devices.h"
#include "nldev/resources.h"
#include "nldev/statistics.h"

typedef int nldev_handler(struct nldev_call *call);

void nldev_init(struct nldev *nldev, struct state *state, const struct cm *cm)
{
	nldev->state = state;
	nldev->cm = cm;
	list_init(&nldev->counter_sets);
}

static nldev_handler *const handlers[] = {
	[RDMA_NLDEV_CMD_GET] = answer_device,
	[RDMA_NLDEV_CMD_PORT_GET] = answer_port,
	[RDMA_NLDEV_CMD_SYS_GET] = answer_system,
	[RDMA_NLDEV_CMD_GET_CHARDEV] = answer_chardev,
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
	struct nldev_call *call = context;

	if (mnl_attr_get_type(attribute) < RDMA_NLDEV_ATTR_MAX)
		call->attributes[mnl_attr_get_type(attribute)] = attribute;
	return MNL_CB_OK;
}

static int run_on_device(struct nldev_call *call, nldev_handler *handler, struct device *device)
{
	call->device_index = device_index(call->nldev->state, device);
	call->device = device;
	return handler(call);
}

static int run_on_index(struct nldev_call *call, nldev_handler *handler, uint32_t netlink_index)
{
	struct state *state = call->nldev->state;
	int index = state_find_host_device(state, call->host, netlink_index % MAX_HOST_DEVICES);

	if (index < 0 || device_netlink_index(state, index) != netlink_index)
		return -EINVAL;
	return run_on_device(call, handler, &state->devices[index]);
}

static int dispatch(struct nldev_call *call)
{
	uint16_t type = call->request->nlmsg_type, command = RDMA_NL_GET_OP(type);
	nldev_handler *handler = command < ARRAY_SIZE(handlers) ? handlers[command] : NULL;
	uint32_t index, port;
	int error = 0;

	if (RDMA_NL_GET_CLIENT(type) != RDMA_NL_NLDEV || !handler)
		return -EOPNOTSUPP;
	mnl_attr_parse_payload(mnl_nlmsg_get_payload(call->request),
			       mnl_nlmsg_get_payload_len(call->request) & ~3UL, keep_attribute,
			       call);
	if (request_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, &port) && port != PORT_NUMBER)
		return -EINVAL;
	if (request_u32(call, RDMA_NLDEV_ATTR_DEV_INDEX, &index))
		return run_on_index(call, handler, index);
	if (handler == answer_system || handler == answer_chardev)
		return handler(call);
	if (!call->dump)
		return -EINVAL;
	for_each_host_device(device, call->nldev->state, call->host)
		if (!error && !device->unplugged)
			error = run_on_device(call, handler, device);
	return error;
}

static void send_status(struct nldev_call *call, int error)
{
	if (call->dump && !error) {
		message_begin_bare(call, NLMSG_DONE);
		mnl_nlmsg_put_extra_header(call->message, sizeof(int));
	} else if (error || call->request->nlmsg_flags & NLM_F_ACK) {
		message_begin_bare(call, NLMSG_ERROR);
		*(struct nlmsgerr *)mnl_nlmsg_put_extra_header(call->message,
							       sizeof(struct nlmsgerr)) =
			(struct nlmsgerr){ error, *call->request };
		call->message->nlmsg_flags |= NLM_F_CAPPED;
	} else {
		return;
	}
	message_send(call);
}

void nldev_answer(struct nldev *nldev, unsigned int host, const void *datagram, size_t length,
		  nldev_sink *sink, void *context)
{
	for (size_t offset = 0; offset + sizeof(struct nlmsghdr) <= length;) {
		const struct nlmsghdr *request = (const void *)((const char *)datagram + offset);
		struct nldev_call call = { .nldev = nldev,
					   .host = host,
					   .request = request,
					   .sink = sink,
					   .context = context,
					   .dump = (request->nlmsg_flags & NLM_F_DUMP) ==
						   NLM_F_DUMP };

		if (request->nlmsg_len < sizeof(*request) || request->nlmsg_len > length - offset)
			return;
		send_status(&call, dispatch(&call));
		offset += MNL_ALIGN(request->nlmsg_len);
	}
}
