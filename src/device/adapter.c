#include "device/adapter.h"

#include <stdio.h>

#include "base/text.h"

_Static_assert((int)LIMIT_MEMORY == RESOURCE_MEMORY && (int)LIMIT_QP_WR == LIMITED_RESOURCES,
	       "a resource's number is that of its limit");
_Static_assert(LIMITS <= 32, "`lowered` has a bit for each");

const struct trait_info trait_infos[TRAITS] = {
	[LIMIT_MR] = { "max_mr", "mr" },
	[LIMIT_MW] = { "max_mw", "mw" },
	[LIMIT_QP] = { "max_qp", "qp" },
	[LIMIT_CQ] = { "max_cq", "cq" },
	[LIMIT_SRQ] = { "max_srq", "srq" },
	[LIMIT_PD] = { "max_pd", "pd" },
	[LIMIT_AH] = { "max_ah", "ah" },
	[LIMIT_XRCD] = { "XRC domains", "xrcd" },
	[LIMIT_TD] = { "thread domains", "td" },
	[LIMIT_DM] = { "allocations of device memory", "dm" },
	[LIMIT_DEVICE_MEMORY] = { "max_dm_size", "dm_memory" },
	[LIMIT_MEMORY] = { "registered memory", "memory" },
	[LIMIT_QP_WR] = { "max_qp_wr", "wr" },
	[LIMIT_SRQ_WR] = { "max_srq_wr", "wr" },
	[LIMIT_SGE] = { "max_sge", "sge" },
	[LIMIT_SRQ_SGE] = { "max_srq_sge", "sge" },
	[LIMIT_CQE] = { "max_cqe", "cqe" },
	[LIMIT_RD_ATOMIC] = { "max_qp_rd_atom", "rd_atomic" },
	[LIMIT_INLINE] = { "max_inline_data", "inline" },
	[LIMIT_UD_INLINE] = { "max_inline_data for UD", "inline" },
	[LIMIT_MESSAGE] = { "max_msg_sz", NULL },
	[LIMIT_CQ_PERIOD] = { "max_cq_period", NULL },
	[LIMIT_MEMLOCK] = { "locked memory", "memlock" },

	[FEATURE_UC] = { "UC QPs", NULL },
	[FEATURE_UD] = { "UD QPs", NULL },
	[FEATURE_MULTICAST] = { "multicast", NULL },
	[FEATURE_SRQ] = { "SRQs", NULL },
	[FEATURE_XRC] = { "XRC", NULL },
	[FEATURE_ATOMICS] = { "atomics", NULL },
	[FEATURE_ATOMIC_WRITE] = { "atomic writes", NULL },
	[FEATURE_FLUSH] = { "FLUSH", NULL },
	[FEATURE_WINDOWS] = { "memory windows", NULL },
	[FEATURE_ON_DEMAND] = { "on-demand paging", NULL },
	[FEATURE_REREG_MR] = { "ibv_rereg_mr", NULL },
	[FEATURE_DEVICE_MEMORY] = { "device memory", NULL },
	[FEATURE_DMA_BUF] = { "dma-buf regions", NULL },
	[FEATURE_EXTENDED_QP] = { "ibv_wr_ calls", NULL },
	[FEATURE_EXTENDED_CQ] = { "ibv_create_cq_ex", NULL },
	[FEATURE_TIMESTAMPS] = { "completion timestamps", NULL },
	[FEATURE_RESIZE_CQ] = { "ibv_resize_cq", NULL },
	[FEATURE_CQ_MODERATION] = { "CQ moderation", NULL },
	[FEATURE_NULL_MR] = { "null regions", NULL },
	[FEATURE_PARENT_DOMAINS] = { "thread and parent domains", NULL },
	[FEATURE_ECE] = { "ECE", NULL },
	[FEATURE_RATE_LIMIT] = { "rate limits", NULL },

	[HABIT_SLOTS_RETURN_ON_POLL] = { "Send queue slots return only when a completion is polled",
					 NULL },
	[HABIT_DESTROY_PURGES_CQ] = { "Destroying a QP removes its completions", NULL },
	[HABIT_RESET_PURGES_CQ] = { "Resetting a QP removes its completions", NULL },
	[HABIT_BARE_FAILURES] = { "A failed completion has no opcode or length", NULL },
	[HABIT_ARMING_IGNORES_BACKLOG] = { "Arming a CQ that holds completions raises no event",
					   NULL },
	[HABIT_PINS_MEMORY] = { "A region keeps the pages that it was given", NULL },
	[HABIT_FLUSH_ICRC_OF_RXE] = { "The ICRC of a FLUSH covers its headers twice", NULL },
	[HABIT_RESOLVES_NEIGHBOURS] = { "A silent neighbour gives ETIMEDOUT", NULL },
	[HABIT_NO_DEVICE_IS_ENODEV] = { "Binding to a local address with no device gives ENODEV",
					NULL },
	[HABIT_NO_REGION_IS_EINVAL] = { "Running out of regions gives EINVAL", NULL },
	[HABIT_REFUSES_LARGE_MTU] = { "A path_mtu above the port's is refused", NULL },
	[HABIT_REFUSES_EMPTY_REGIONS] = { "A region of 0 bytes is refused", NULL },
	[HABIT_GRANTS_INLINE_EXACTLY] = { "A QP has only the inline bytes that it asked for",
					  NULL },
	[HABIT_CHECKS_LKEY_ON_RESPONSE] = { "A READ or an atomic with a bad lkey is sent", NULL },
	[HABIT_DROPS_LONG_DATAGRAMS] = { "A datagram too long for its receive leaves it posted",
					 NULL },
	[HABIT_REORDERS_RELAXED_WRITES] = { "With relaxed ordering, WRITEs land in any order",
					    NULL },
	[HABIT_IPV4_GID_INDEX] = { "Index of the RoCEv2 IPv4 GID", NULL },
};

int adapter_find(const char *text, struct reason *reason)
{
	const char *names[ADAPTERS] = { 0 };
	char folded[41], choices[96];

	text_fold(folded, sizeof(folded), text);
	for (enum adapter_id id = ADAPTER_OWN + 1; id < ADAPTERS; id++) {
		const struct adapter_row *row = &adapter_rows[id];

		if (!strcmp(folded, row->name) || (row->alias && !strcmp(folded, row->alias)))
			return (int)id;
		names[id] = row->name;
	}
	return because(reason, EINVAL, "'%s' is no adapter; choose %s", folded,
		       text_choices(choices, sizeof(choices), names, ADAPTERS));
}

static uint64_t own_value(enum trait trait)
{
	static const uint64_t limits[LIMITS] = {
		[LIMIT_QP_WR] = MAX_QUEUE_DEPTH,
		[LIMIT_SRQ_WR] = MAX_QUEUE_DEPTH,
		[LIMIT_SGE] = MAX_SGE,
		[LIMIT_SRQ_SGE] = MAX_SGE,
		[LIMIT_CQE] = MAX_CQE,
		[LIMIT_RD_ATOMIC] = MAX_RD_ATOMIC,
		[LIMIT_INLINE] = MAX_INLINE_DATA,
		[LIMIT_UD_INLINE] = MAX_INLINE_DATA,
		[LIMIT_MESSAGE] = MAX_MESSAGE_SIZE,
		[LIMIT_CQ_PERIOD] = UINT16_MAX,
		[LIMIT_MEMLOCK] = UNLIMITED,
	};

	if (trait <= LIMIT_MEMORY)
		return resource_maximum[trait];
	return trait < LIMITS ? limits[trait] : trait < FIRST_HABIT;
}

static uint64_t row_value(enum adapter_id id, enum trait trait)
{
	const struct adapter_fact *fact = &adapter_rows[id].facts[trait];

	return fact->source ? fact->value : own_value(trait);
}

/* The lowest limit, a feature that all have, a habit that any has. */
static uint64_t strictest_value(enum trait trait)
{
	uint64_t value = row_value(ADAPTER_MLX5, trait);

	for_each_hardware_adapter(id)
		value = trait < FIRST_HABIT ? min_u64(value, row_value(id, trait))
					    : max_u64(value, row_value(id, trait));
	return value;
}

enum trait adapter_feature_behind(enum trait limit)
{
	switch (limit) {
	case LIMIT_MW:
		return FEATURE_WINDOWS;
	case LIMIT_SRQ:
	case LIMIT_SRQ_WR:
	case LIMIT_SRQ_SGE:
		return FEATURE_SRQ;
	case LIMIT_XRCD:
		return FEATURE_XRC;
	case LIMIT_TD:
		return FEATURE_PARENT_DOMAINS;
	case LIMIT_DM:
	case LIMIT_DEVICE_MEMORY:
		return FEATURE_DEVICE_MEMORY;
	case LIMIT_UD_INLINE:
		return FEATURE_UD;
	case LIMIT_CQ_PERIOD:
		return FEATURE_CQ_MODERATION;
	default:
		return TRAITS;
	}
}

void adapter_load(enum adapter_id id, struct adapter *adapter)
{
	memset(adapter, 0, sizeof(*adapter));
	copy_string(adapter->name, sizeof(adapter->name), adapter_rows[id].name);
	for (enum trait trait = 0; trait < TRAITS; trait++)
		adapter->traits[trait] =
			id == ADAPTER_PORTABLE && !adapter_rows[id].facts[trait].source
				? strictest_value(trait)
				: row_value(id, trait);
	for (enum trait limit = 0; limit < LIMITS; limit++) {
		enum trait feature = adapter_feature_behind(limit);

		if (feature != TRAITS && !adapter_has(adapter, feature))
			adapter->traits[limit] = 0;
	}
}

void adapter_lower(struct adapter *adapter, enum trait limit, uint64_t value)
{
	if (value >= adapter->traits[limit])
		return;
	adapter->traits[limit] = value;
	adapter->lowered |= 1U << limit;
}

struct limit_origin adapter_origin(const struct adapter *adapter, enum trait limit)
{
	struct limit_origin origin = { "" };

	if (adapter_is_lowered(adapter, limit))
		snprintf(origin.text, sizeof(origin.text), " (--limit %s)",
			 trait_infos[limit].option);
	else if (adapter->name[0])
		snprintf(origin.text, sizeof(origin.text), " (%s's %s)", adapter->name,
			 trait_infos[limit].name);
	return origin;
}

int adapter_require(const struct adapter *adapter, enum trait feature)
{
	static struct log_limit limits[FIRST_HABIT];

	if (adapter_has(adapter, feature))
		return 0;
	if (log_allow(&limits[feature], 1))
		log_line(LOG_WARN,
			 "the adapter %s has no %s; do without, or choose another --adapter",
			 adapter->name, trait_infos[feature].name);
	return -EOPNOTSUPP;
}

uint64_t adapter_filter_flags(const struct adapter *adapter, uint64_t flags)
{
	if (!adapter_has(adapter, FEATURE_SRQ))
		flags &= ~(uint64_t)IBV_DEVICE_SRQ_RESIZE;
	if (!adapter_has(adapter, FEATURE_XRC))
		flags &= ~(uint64_t)IBV_DEVICE_XRC;
	if (!adapter_has(adapter, FEATURE_WINDOWS))
		flags &= ~(uint64_t)(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	return flags;
}
