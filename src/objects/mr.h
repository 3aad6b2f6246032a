/* Memory regions. */
#pragma once

#include "objects/key.h"

struct region_request {
	uint64_t address, length, iova;
	uint32_t access;
};

int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr);
