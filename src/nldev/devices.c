#include "nldev/devices.h"

#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>

int answer_device(struct nldev_call *call)
{
	message_begin(call);
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u64(call, RDMA_NLDEV_ATTR_CAP_FLAGS,
		adapter_filter_flags(&call->device->adapter, DEVICE_CAP_FLAGS));
	put_string(call, RDMA_NLDEV_ATTR_FW_VERSION, UROCE_VERSION);
	put_u64(call, RDMA_NLDEV_ATTR_NODE_GUID, be64toh(call->device->guid));
	put_u64(call, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, be64toh(call->device->guid));
	put_u8(call, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
	put_u8(call, RDMA_NLDEV_ATTR_DEV_DIM, 0);
	put_string(call, RDMA_NLDEV_ATTR_DEV_PROTOCOL, "roce");
	message_send(call);
	return 0;
}

int answer_port(struct nldev_call *call)
{
	const struct device *device = call->device;

	message_begin(call);
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	put_u8(call, RDMA_NLDEV_ATTR_PORT_STATE, device_port_state(device));
	put_u8(call, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, device_phys_state(device));
	put_u32(call, RDMA_NLDEV_ATTR_NDEV_INDEX, device->ifindex);
	put_string(call, RDMA_NLDEV_ATTR_NDEV_NAME, device->netdev);
	message_send(call);
	return 0;
}

int answer_system(struct nldev_call *call)
{
	message_begin_bare(call, call->request->nlmsg_type);
	put_u8(call, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 0);
	/* Nothing is pinned, so fork() needs no precautions. */
	put_u8(call, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	message_send(call);
	return 0;
}

static bool asks_for_chardev(const struct nldev_call *call, const char *kind)
{
	const struct nlattr *type = call->attributes[RDMA_NLDEV_ATTR_CHARDEV_TYPE];

	return type && mnl_attr_get_payload_len(type) > strlen(kind) &&
	       !memcmp(mnl_attr_get_payload(type), kind, strlen(kind) + 1);
}

static int send_chardev(struct nldev_call *call, const char *name, uint32_t major, uint32_t minor,
			uint64_t abi)
{
	put_string(call, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	put_u64(call, RDMA_NLDEV_ATTR_CHARDEV, (minor & 0xff) | major << 8 | (minor & ~0xff) << 12);
	put_u64(call, RDMA_NLDEV_ATTR_CHARDEV_ABI, abi);
	message_send(call);
	return 0;
}

int answer_chardev(struct nldev_call *call)
{
	unsigned int index = device_number(call->nldev->state, call->device_index);
	char name[24];

	message_begin_bare(call, call->request->nlmsg_type);
	if (asks_for_chardev(call, "rdma_cm"))
		return send_chardev(call, "rdma_cm", MISC_MAJOR, RDMA_CM_MINOR,
				    RDMA_CM_ABI_VERSION);
	if (call->device && asks_for_chardev(call, "umad")) {
		snprintf(name, sizeof(name), "umad%u", index);
		return send_chardev(call, name, INFINIBAND_MAJOR, UMAD_MINOR_BASE + index,
				    UMAD_ABI_VERSION);
	}
	if (!call->device || !asks_for_chardev(call, "uverbs"))
		return -ENOENT;
	/* This is what binds the rxe provider to a device of any name. */
	put_u32(call, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, RDMA_DRIVER_RXE);
	snprintf(name, sizeof(name), "uverbs%u", index);
	return send_chardev(call, name, INFINIBAND_MAJOR, UVERBS_MINOR_BASE + index,
			    RXE_ABI_VERSION);
}
