/* Device memory. The program reaches it only by copying, and peers through its regions. */
#pragma once

#include "objects/object.h"

struct dm_object {
	struct object object;
	char *bytes;
	size_t length;
};

int dm_create(struct context *context, size_t length, struct dm_object **dm);
/* Finds a range for a copy. Needs no lock. */
int dm_locate(const struct dm_object *dm, uint64_t offset, size_t length, void **place);
void dm_release(struct dm_object *dm);
