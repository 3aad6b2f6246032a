#include "nldev/message.h"

void message_begin_bare(struct nldev_call *call, uint16_t type)
{
	memset(call->buffer, 0, sizeof(call->buffer));
	call->message = mnl_nlmsg_put_header(call->buffer);
	call->message->nlmsg_type = type;
	call->message->nlmsg_flags = call->dump && type != NLMSG_ERROR ? NLM_F_MULTI : 0;
	call->message->nlmsg_seq = call->request->nlmsg_seq;
}

void message_begin(struct nldev_call *call)
{
	message_begin_bare(call, call->request->nlmsg_type);
	put_u32(call, RDMA_NLDEV_ATTR_DEV_INDEX,
		device_netlink_index(call->nldev->state, call->device_index));
	put_string(call, RDMA_NLDEV_ATTR_DEV_NAME, call->device->name);
}

void message_send(struct nldev_call *call)
{
	call->sink(call->context, call->message, call->message->nlmsg_len);
}

bool request_u32(const struct nldev_call *call, uint16_t type, uint32_t *value)
{
	const struct nlattr *attribute = call->attributes[type];

	if (!attribute || mnl_attr_get_payload_len(attribute) < sizeof(*value))
		return false;
	*value = mnl_attr_get_u32(attribute);
	return true;
}
