#include "uapi/uverbs_device.h"

#include "uapi/event_file.h"

#define ODP_ATOMIC_WRITE (1 << 7) /* which only newer headers name */
#define ODP_SENDING (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV)

int uverbs_get_context(struct uverbs_call *call)
{
	struct ib_uverbs_get_context_resp *response = call->response;
	struct context *context = call->context;
	struct event_queue *queue;
	int fd = context->object.async.queue ? -EINVAL
					     : event_file_create(context->process, false, &queue);

	if (fd < 0)
		return fd;
	event_queue_hold(queue);
	context->object.async.queue = queue;
	response->async_fd = fd;
	response->num_comp_vectors = COMPLETION_VECTORS;
	return 0;
}

static struct ib_uverbs_query_device_resp describe(const struct device *device)
{
	const struct adapter *adapter = &device->adapter;
	const uint64_t *limit = device->usage.limit;
	bool multicasts = adapter_has(adapter, FEATURE_MULTICAST);

	return (struct ib_uverbs_query_device_resp){
		.fw_ver = (uint64_t)UROCE_VERSION_MAJOR << 32 | UROCE_VERSION_MINOR << 16 |
			  UROCE_VERSION_PATCH,
		.node_guid = device->guid,
		.sys_image_guid = device->guid,
		.max_mr_size = limit[RESOURCE_MEMORY],
		.page_size_cap = ~0xfffULL,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = VENDOR_PART_ID,
		.hw_ver = HARDWARE_VERSION,
		.max_qp = limit[RESOURCE_QP],
		.max_qp_wr = adapter_limit(adapter, LIMIT_QP_WR),
		.device_cap_flags = adapter_filter_flags(adapter, DEVICE_CAP_FLAGS),
		.max_sge = adapter_limit(adapter, LIMIT_SGE),
		.max_sge_rd = adapter_limit(adapter, LIMIT_SGE),
		.max_cq = limit[RESOURCE_CQ],
		.max_cqe = adapter_limit(adapter, LIMIT_CQE),
		.max_mr = limit[RESOURCE_MR],
		.max_pd = limit[RESOURCE_PD],
		.max_qp_rd_atom = adapter_limit(adapter, LIMIT_RD_ATOMIC),
		.max_res_rd_atom = adapter_limit(adapter, LIMIT_RD_ATOMIC) * limit[RESOURCE_QP],
		.max_qp_init_rd_atom = adapter_limit(adapter, LIMIT_RD_ATOMIC),
		/* Ours are global, but no adapter's are, and UCX takes only this value. */
		.atomic_cap =
			adapter_has(adapter, FEATURE_ATOMICS) ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
		.max_mw = limit[RESOURCE_MW],
		.max_mcast_grp = multicasts ? MAX_MULTICAST_GROUPS : 0,
		.max_mcast_qp_attach = multicasts ? MAX_MULTICAST_QPS : 0,
		.max_total_mcast_qp_attach =
			multicasts ? MAX_MULTICAST_GROUPS * MAX_MULTICAST_QPS : 0,
		.max_ah = limit[RESOURCE_AH],
		.max_srq = limit[RESOURCE_SRQ],
		.max_srq_wr = adapter_limit(adapter, LIMIT_SRQ_WR),
		.max_srq_sge = adapter_limit(adapter, LIMIT_SRQ_SGE),
		.max_pkeys = 1,
		.local_ca_ack_delay = MIN_ACK_TIMEOUT,
		.phys_port_cnt = 1,
	};
}

static struct ib_uverbs_odp_caps describe_paging(const struct adapter *adapter)
{
	uint32_t writing = ODP_SENDING | IBV_ODP_SUPPORT_WRITE;
	uint32_t reliable = writing | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC |
			    (adapter_has(adapter, FEATURE_ATOMIC_WRITE) ? ODP_ATOMIC_WRITE : 0);

	if (!adapter_has(adapter, FEATURE_ON_DEMAND))
		return (struct ib_uverbs_odp_caps){ 0 };
	return (struct ib_uverbs_odp_caps){ IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
					    { reliable, writing, ODP_SENDING },
					    0 };
}

int uverbs_query_device(struct uverbs_call *call)
{
	const struct ib_uverbs_ex_query_device *request = call->request;
	struct ib_uverbs_ex_query_device_resp *response = call->response;
	const struct adapter *adapter = &call->context->device->adapter;

	response->base = describe(call->context->device);
	if (!call->extended)
		return 0;
	if (request->comp_mask || request->reserved)
		return -EINVAL;
	response->response_length = min_u64(call->response_size, sizeof(*response));
	response->device_cap_flags_ex = adapter_filter_flags(adapter, DEVICE_CAP_FLAGS);
	response->odp_caps = describe_paging(adapter);
	return 0;
}

int uverbs_query_port(struct uverbs_call *call)
{
	const struct ib_uverbs_query_port *request = call->request;
	const struct context *context = call->context;
	struct port_rate rate = device_rate(context->device);
	struct snapshot snapshot;

	if (request->port_num != PORT_NUMBER)
		return -EINVAL;
	state_snapshot(context->process->client.state, context->device_index, &snapshot);
	*(struct ib_uverbs_query_port_resp *)call->response = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = PORT_CAP_FLAGS,
		.max_msg_sz = adapter_limit(&context->device->adapter, LIMIT_MESSAGE),
		.bad_pkey_cntr = min_u64(snapshot.counters.cells[COUNTER_BAD_PKEY], UINT16_MAX),
		.qkey_viol_cntr = min_u64(snapshot.counters.cells[COUNTER_BAD_QKEY], UINT16_MAX),
		.gid_tbl_len = GID_TABLE_SIZE,
		.pkey_tbl_len = 1,
		.state = device_port_state(context->device),
		.max_mtu = IBV_MTU_4096,
		.active_mtu = load_relaxed(&context->device->mtu),
		.max_vl_num = 1,
		.active_width = rate.width,
		.active_speed = rate.speed,
		.phys_state = device_phys_state(context->device),
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};
	return 0;
}
