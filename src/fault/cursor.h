/* What the rules remember of each QP, so that its faults depend on no other's traffic. */
#pragma once

#include "device/fault_rule.h"
#include "fault/order.h"

/* Kinds of packet that are counted apart, since timing decides how they interleave. */
enum fault_series {
	SERIES_REQUEST,
	SERIES_READ_RESPONSE,
	SERIES_ACK,
	SERIES_CNP,
	FAULT_SERIES,
};

/* How much of one rule's traffic one QP has seen. */
struct fault_position {
	uint32_t rule_id, stream;
	uint32_t seen[2][FAULT_SERIES]; /* outgoing, then incoming */
};

#define FAULT_CURSORS (LANE_QPS + 2) /* with QP1 and multicast */

/*
 * The memory behind a lane's cursors. Each array has a row for each cursor, and is mapped when it
 * is first used, so a QP takes room only for the rules that match it. Zeroed, it is empty.
 */
struct fault_history {
	struct fault_position *positions[MAX_FAULT_RULES];
	struct packet_order *orders;
	uint32_t epoch; /* of the table: an order from another has missed packets */
};

struct fault_cursor {
	struct fault_history *history;
	uint32_t row;
	uint32_t stream; /* tells this QP from all others, and is the same in each run */
};

void fault_history_free(struct fault_history *history);

/* These return NULL if there is no memory. */
struct fault_position *cursor_position(const struct fault_cursor *cursor, unsigned int slot,
				       uint32_t rule_id);
struct packet_order *cursor_order(const struct fault_cursor *cursor);
/* The QP has been reset, and will start from other PSNs. */
void cursor_forget_order(const struct fault_cursor *cursor);
