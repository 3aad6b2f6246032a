/* Binding and invalidating memory windows. */
#pragma once

#include "transport/qp.h"

struct bind_request {
	uint64_t address, length;
	uint32_t region_key, window_key, new_key;
	uint32_t access;
};

/* These return what is wrong, or NULL. */
const char *memory_window_bind(struct qp *qp, const struct bind_request *request) COLD;
const char *memory_window_invalidate(struct qp *qp, uint32_t rkey) COLD;
/* Leaves a window unbound. The caller holds the binding lock. */
void memory_window_unbind(struct key_table *keys, struct key_entry *window);

/*
 * A type 1 window serves the QPs of every lane, so a bind must wait for those that write through
 * it. Hold it from before the key's check until after the write. Any other key gives NULL.
 */
struct key_entry *memory_window_hold(struct qp *qp, uint32_t rkey);
void memory_window_let_go(struct key_entry *window);
