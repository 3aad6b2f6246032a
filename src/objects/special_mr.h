/* Regions over something other than the program's own memory. None can be re-registered. */
#pragma once

#include "objects/dm.h"
#include "objects/mr.h"

/* It reads as zeroes, and discards what is written. */
int null_mr_create(struct object *pd, struct key_object **mr);
/* In these two, the request's address is an offset. */
int dm_mr_create(struct object *pd, struct dm_object *dm, const struct region_request *request,
		 struct key_object **mr);
/* Takes any descriptor that can be mapped. The region needs it no more afterwards. */
int dmabuf_mr_create(struct object *pd, int fd, const struct region_request *request,
		     struct key_object **mr);
/* For a region of any kind, once its key has been released. */
void special_mr_release(struct key_object *mr);
