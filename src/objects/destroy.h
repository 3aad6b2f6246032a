/* The end of an object of any kind. */
#pragma once

#include "objects/object.h"

/* What destroying an object tells libibverbs, which waits until as many are acknowledged. */
struct events_reported {
	uint32_t completion, async;
};

/* Returns -EBUSY, and names a holder, while other objects depend on it. */
int object_destroy(struct object *object, struct events_reported *reported);

/* "QP 0x4001" or the like. */
struct object_name {
	char text[32];
} object_name(const struct object *object);
