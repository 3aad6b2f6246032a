/* Memory regions. */
#pragma once

#include "objects/key.h"

struct region_request {
	uint64_t address, length, iova;
	uint32_t access;
};

static inline bool mr_needs_writable_pages(uint32_t access)
{
	return access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
}

int mr_check_access(const struct context *context, uint32_t access);
struct key_entry mr_entry(const struct region_request *request);
int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr);
/* `flags` are ibv_rereg_mr()'s, and say what counts of the rest. A failure changes nothing. */
int mr_change(struct key_object *mr, int flags, struct object *pd,
	      const struct region_request *request);
