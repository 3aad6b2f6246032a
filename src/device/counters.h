/* Counter indexes and their descriptions. counters.def is the table. */
#pragma once

#include "device/caps.h"

/* Ends the advice wherever RNR is diagnosed. */
#define RNR_TIMER_ADVICE                                                                        \
	"Each RNR NAK stalls the sender for the receiver's RNR timer, which rdma_cm leaves at " \
	"655 ms (min_rnr_timer 0). To shorten it, set the receiver's min_rnr_timer with "       \
	"ibv_modify_qp; 12 is 0.64 ms."

enum member_cell {
	MEMBER_TX_PKTS,
	MEMBER_TX_BYTES,
	MEMBER_RX_PKTS,
	MEMBER_RX_BYTES,
	MEMBER_CELLS
};

enum counter {
#define COUNTER(id, ...) COUNTER_##id,
#define ALIAS(...)
#define GAUGES(...)
#include "device/counters.def"
	NAMED_COUNTERS,
	/* Cells that hw_counters does not list: for port attributes, MADs and bonds. */
	COUNTER_MULTICAST_TX_PKTS = NAMED_COUNTERS,
	COUNTER_MULTICAST_RX_PKTS,
	COUNTER_BAD_PKEY,
	COUNTER_BAD_QKEY,
	COUNTER_FAILOVERS,
	COUNTER_QP_FAILURES,
	COUNTER_MEMBERS,
	COUNTER_CELLS = COUNTER_MEMBERS + MAX_MEMBERS * MEMBER_CELLS,
};

enum counter_group {
	GROUP_PORT,
	GROUP_REQUESTER,
	GROUP_RESPONDER,
	GROUP_CONGESTION,
	GROUP_RESOURCE,
	COUNTER_GROUPS,
};

enum counter_kind {
	KIND_EVENTS,
	KIND_PACKETS,
	KIND_BYTES,
	KIND_ERROR,
	KIND_GAUGE,
	KIND_WATERMARK
};

struct counter_info {
	const char *name, *meaning, *advice;
	enum counter_group group;
	enum counter_kind kind;
	unsigned int cell; /* an enum resource for gauges and watermarks */
};

/* A name in hw_counters. An alias points to the description of the cell that it shares. */
struct counter_name {
	const char *name;
	const struct counter_info *info;
};

struct counters {
	uint64_t cells[COUNTER_CELLS];
} CACHE_ALIGNED;

extern const char *const counter_group_names[COUNTER_GROUPS];
extern const unsigned int counter_name_count;

const struct counter_info *counter_info(enum counter counter);
struct counter_name counter_name_at(unsigned int index);
/* Returns NULL for an unknown name. */
const struct counter_info *counter_find(const char *name);

/* Each cell has one writer at a time, so adding needs no locked instruction. */
static inline void cell_add(uint64_t *cell, uint64_t amount)
{
#if defined(__x86_64__)
	/* Compilers make three instructions of the same thing below. */
	__asm__("addq %1, %0" : "+m"(*cell) : "er"(amount) : "cc");
#else
	store_relaxed(cell, load_relaxed(cell) + amount);
#endif
}

static inline void count(struct counters *counters, unsigned int counter, uint64_t amount)
{
	cell_add(&counters->cells[counter], amount);
}

static inline unsigned int member_counter(unsigned int member, enum member_cell cell)
{
	return COUNTER_MEMBERS + member * MEMBER_CELLS + cell;
}

static inline bool counter_is_gauge(const struct counter_info *info)
{
	return info->kind == KIND_GAUGE || info->kind == KIND_WATERMARK;
}
