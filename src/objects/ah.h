/* Address handles. */
#pragma once

#include "objects/object.h"

struct ah_object {
	struct object object;
	struct address address;
};

int ah_create(struct object *pd, const struct ibv_ah_attr *attr, struct ah_object **ah);
void ah_release(struct ah_object *ah);
