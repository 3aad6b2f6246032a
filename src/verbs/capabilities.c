#include "verbs/capabilities.h"

#define CLOCK_KILOHERTZ 1000000			 /* a tick is a nanosecond */
#define DEVICE_FLUSHES (1ULL << 38 | 1ULL << 39) /* global and persistent */
#define ODP_FLUSH (1 << 6)
#define SENDING_TYPES (1 << IBV_QPT_RC | 1 << IBV_QPT_UC | 1 << IBV_QPT_UD | 1 << IBV_QPT_XRC_SEND)

static void add_extensions(const struct device *device, struct ibv_device_attr_ex *attr)
{
	const struct adapter *adapter = &device->adapter;
	uint32_t *rc_odp_caps = &attr->odp_caps.per_transport_caps.rc_odp_caps;

	if (adapter_has(adapter, FEATURE_FLUSH)) {
		attr->device_cap_flags_ex |= DEVICE_FLUSHES;
		*rc_odp_caps |= *rc_odp_caps ? ODP_FLUSH : 0;
	}
	if (adapter_has(adapter, FEATURE_XRC)) {
		attr->orig_attr.device_cap_flags |= IBV_DEVICE_XRC;
		attr->device_cap_flags_ex |= IBV_DEVICE_XRC;
		attr->xrc_odp_caps = *rc_odp_caps;
	}
	if (adapter_has(adapter, FEATURE_TIMESTAMPS)) {
		attr->completion_timestamp_mask = INT64_MAX;
		attr->hca_core_clock = CLOCK_KILOHERTZ;
	}
	if (adapter_has(adapter, FEATURE_CQ_MODERATION))
		attr->cq_mod_caps =
			(struct ibv_cq_moderation_caps){ UINT16_MAX,
							 adapter_limit(adapter, LIMIT_CQ_PERIOD) };
	if (adapter_has(adapter, FEATURE_RATE_LIMIT))
		attr->packet_pacing_caps =
			(struct ibv_packet_pacing_caps){ 1, MAX_RATE_LIMIT, SENDING_TYPES };
	if (adapter_has(adapter, FEATURE_DEVICE_MEMORY))
		attr->max_dm_size = device->usage.limit[RESOURCE_DEVICE_MEMORY];
}

/* The caller's struct may be shorter or longer than ours. */
static int query(struct ibv_context *shell, const struct ibv_query_device_ex_input *input,
		 struct ibv_device_attr_ex *attr, size_t size)
{
	const struct installation *provider = installation_find(shell);
	int error = provider ? provider->query_device_ex(shell, input, attr, size) : errno;
	struct ibv_device_attr_ex whole = { 0 };

	if (error || !provider)
		return error;
	size = min_u64(size, sizeof(whole));
	memcpy(&whole, attr, size);
	add_extensions(provider->context->device, &whole);
	memcpy(attr, &whole, size);
	return 0;
}

/* A forked child may allocate device memory, so it may also ask how much there is. */
static int query_device_ex(struct ibv_context *shell, const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	struct ibv_context *own;
	int error;

	if (size <= sizeof(attr->orig_attr) || installation_peek(shell))
		return query(shell, input, attr, size);
	own = verbs_open_again(shell);
	if (!own)
		return errno;
	error = query(own, input, attr, size);
	verbs_close_again(own);
	return error;
}

void install_capabilities(const struct extension_site *site)
{
	site->installation->query_device_ex = site->context->query_device_ex;
	site_fill_slot(site, site->slots->query_device_ex, query_device_ex);
}
