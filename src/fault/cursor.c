#include "fault/cursor.h"

#include "base/memory.h"

void fault_history_free(struct fault_history *history)
{
	for (unsigned int slot = 0; slot < MAX_FAULT_RULES; slot++)
		memory_unmap(history->positions[slot],
			     FAULT_CURSORS * sizeof(struct fault_position));
	memory_unmap(history->orders, FAULT_CURSORS * sizeof(struct packet_order));
	memset(history, 0, sizeof(*history));
}

struct fault_position *cursor_position(const struct fault_cursor *cursor, unsigned int slot,
				       uint32_t rule_id)
{
	struct fault_position **rows = &cursor->history->positions[slot], *position;

	if (!*rows && !(*rows = memory_reserve(FAULT_CURSORS * sizeof(**rows))))
		return NULL;
	position = &(*rows)[cursor->row];
	if (position->rule_id != rule_id || position->stream != cursor->stream)
		*position = (struct fault_position){ .rule_id = rule_id, .stream = cursor->stream };
	return position;
}

struct packet_order *cursor_order(const struct fault_cursor *cursor)
{
	struct fault_history *history = cursor->history;
	struct packet_order *order;

	if (!history->orders && !(history->orders = memory_reserve(FAULT_CURSORS * sizeof(*order))))
		return NULL;
	order = &history->orders[cursor->row];
	if (order->epoch != history->epoch)
		*order = (struct packet_order){ .epoch = history->epoch };
	return order;
}

void cursor_forget_order(const struct fault_cursor *cursor)
{
	if (cursor->history->orders)
		cursor->history->orders[cursor->row] = (struct packet_order){ 0 };
}
