/*
 * The adapters that a device can imitate. Code asks for a limit, a feature or a habit, and never
 * for an adapter's name.
 */
#pragma once

#include "base/log.h"
#include "device/usage.h"

#define ADAPTER_NAME_SIZE 16

enum trait {
	/* Limits. The first are those of enum resource, in its order. */
	LIMIT_MR,
	LIMIT_MW,
	LIMIT_QP,
	LIMIT_CQ,
	LIMIT_SRQ,
	LIMIT_PD,
	LIMIT_AH,
	LIMIT_XRCD,
	LIMIT_TD,
	LIMIT_DM,
	LIMIT_DEVICE_MEMORY,
	LIMIT_MEMORY,
	LIMIT_QP_WR,
	LIMIT_SRQ_WR,
	LIMIT_SGE,
	LIMIT_SRQ_SGE,
	LIMIT_CQE,
	LIMIT_RD_ATOMIC,
	LIMIT_INLINE,
	LIMIT_UD_INLINE,
	LIMIT_MESSAGE,
	LIMIT_CQ_PERIOD,
	LIMIT_MEMLOCK,
	LIMITS,

	/* Features. uroce's own row forbids none. */
	FEATURE_UC = LIMITS,
	FEATURE_UD,
	FEATURE_MULTICAST,
	FEATURE_SRQ,
	FEATURE_XRC,
	FEATURE_ATOMICS,
	FEATURE_ATOMIC_WRITE,
	FEATURE_FLUSH,
	FEATURE_WINDOWS,
	FEATURE_ON_DEMAND,
	FEATURE_REREG_MR,
	FEATURE_DEVICE_MEMORY,
	FEATURE_DMA_BUF,
	FEATURE_EXTENDED_QP,
	FEATURE_EXTENDED_CQ,
	FEATURE_TIMESTAMPS,
	FEATURE_RESIZE_CQ,
	FEATURE_CQ_MODERATION,
	FEATURE_NULL_MR,
	FEATURE_PARENT_DOMAINS,
	FEATURE_ECE,
	FEATURE_RATE_LIMIT,

	/* Habits. uroce's own row has none. */
	FIRST_HABIT,
	HABIT_SLOTS_RETURN_ON_POLL = FIRST_HABIT,
	HABIT_DESTROY_PURGES_CQ,
	HABIT_RESET_PURGES_CQ,
	HABIT_BARE_FAILURES,
	HABIT_ARMING_IGNORES_BACKLOG,
	HABIT_PINS_MEMORY,
	HABIT_FLUSH_ICRC_OF_RXE,
	HABIT_RESOLVES_NEIGHBOURS,
	HABIT_NO_DEVICE_IS_ENODEV,
	HABIT_NO_REGION_IS_EINVAL,
	HABIT_REFUSES_LARGE_MTU,
	HABIT_REFUSES_EMPTY_REGIONS,
	HABIT_GRANTS_INLINE_EXACTLY,
	HABIT_CHECKS_LKEY_ON_RESPONSE,
	HABIT_DROPS_LONG_DATAGRAMS,
	HABIT_REORDERS_RELAXED_WRITES,
	HABIT_IPV4_GID_INDEX, /* a number */
	TRAITS
};

/* It holds no pointer, since each device has one in the shared state. */
struct adapter {
	char name[ADAPTER_NAME_SIZE]; /* empty for uroce's own */
	uint64_t traits[TRAITS];
	uint32_t lowered; /* a bit for each limit that --limit has set */
};

struct trait_info {
	const char *name;   /* a limit's field, a feature's noun, or a habit's sentence */
	const char *option; /* the NAME of --limit that lowers it, or NULL */
};

/* What is known of one trait of one adapter. With no source, the trait keeps uroce's value. */
struct adapter_fact {
	uint64_t value;
	const char *source;
};

enum adapter_id {
	ADAPTER_OWN,
	ADAPTER_MLX5,
	ADAPTER_BNXT_RE,
	ADAPTER_IRDMA,
	ADAPTER_QEDR,
	ADAPTER_RXE,
	ADAPTER_PORTABLE,
	ADAPTERS
};

#define for_each_hardware_adapter(id) \
	for (enum adapter_id id = ADAPTER_MLX5; id <= ADAPTER_QEDR; id++)

struct adapter_row {
	const char *name, *alias, *model;
	struct adapter_fact facts[TRAITS];
};

extern const struct trait_info trait_infos[TRAITS];
extern const struct adapter_row adapter_rows[ADAPTERS];

/* Takes a name as typed. Returns its id, or -EINVAL. */
int adapter_find(const char *text, struct reason *reason);
void adapter_load(enum adapter_id id, struct adapter *adapter);
/* The feature without which the limit is 0, or TRAITS. */
enum trait adapter_feature_behind(enum trait limit);
/* Leaves a limit that is no higher as it is. */
void adapter_lower(struct adapter *adapter, enum trait limit, uint64_t value);

/* " (irdma's max_sge)" or " (--limit sge)", to follow a figure. Empty if the limit is uroce's. */
struct limit_origin {
	char text[64];
};

struct limit_origin adapter_origin(const struct adapter *adapter, enum trait limit);
/* Refuses with EOPNOTSUPP, and names the adapter, if it lacks the feature. */
int adapter_require(const struct adapter *adapter, enum trait feature);
/* Clears those of enum ibv_device_cap_flags that name a feature which it lacks. */
uint64_t adapter_filter_flags(const struct adapter *adapter, uint64_t flags);

static inline bool adapter_is_own(const struct adapter *adapter)
{
	return !adapter->name[0];
}

static inline bool adapter_has(const struct adapter *adapter, enum trait feature_or_habit)
{
	return adapter->traits[feature_or_habit];
}

static inline uint64_t adapter_limit(const struct adapter *adapter, enum trait limit)
{
	return adapter->traits[limit];
}

static inline bool adapter_is_lowered(const struct adapter *adapter, enum trait limit)
{
	return adapter->lowered >> limit & 1;
}
