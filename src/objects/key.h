/* What memory regions and windows share: an entry in the process's table of keys. */
#pragma once

#include "objects/object.h"

struct key_object {
	struct object object;
	struct key_entry *entry;
};

/* Fills in the entry's key and PD. */
int key_create(struct object *pd, struct claim claim, struct key_entry *entry,
	       struct key_object **object);
/* Returns -EBUSY for a region with windows. Otherwise no access by the key is left under way. */
int key_release(struct key_object *object);
bool key_is_bound_to(const struct key_object *window, const struct key_object *region);
