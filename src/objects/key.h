/* What memory regions and windows share: an entry in the process's table of keys. */
#pragma once

#include <sys/uio.h>

#include "objects/object.h"

struct key_object {
	struct object object;
	struct key_entry *entry;
	/* What lies behind a region of special_mr.h. */
	struct object *dm;
	struct iovec dmabuf;
};

/* Fills in the entry's key and PD. */
int key_create(struct object *pd, struct claim claim, struct key_entry *entry,
	       struct key_object **object);
/* Returns -EBUSY for a region with windows. Otherwise no access by the key is left under way. */
int key_release(struct key_object *object);
/*
 * Gives a region the PD, rights and range of `changed`. No access under the old ones is left under
 * way. Returns -EBUSY for a region with windows.
 */
int key_change(struct key_object *region, const struct key_entry *changed, bool takes_new_pages);
bool key_is_bound_to(const struct key_object *window, const struct key_object *region);
