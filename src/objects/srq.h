/* Shared receive queues. */
#pragma once

#include "objects/object.h"
#include "progress/lane.h"

struct srq_object {
	struct object object;
	struct lane_srq srq;
	uint32_t size;	     /* as the program was told */
	struct object *xrcd; /* if set, this is an xrc_srq_object */
	uint32_t number;     /* on XRC */
};

/* `size` is that of a struct which starts with an srq_object. */
int srq_create(struct object *pd, const struct ibv_srq_attr *attr, uint64_t user_handle,
	       size_t size, struct srq_object **srq);
int srq_modify(struct srq_object *srq, const struct ibv_srq_attr *attr, int mask);
void srq_query(struct srq_object *srq, struct ibv_srq_attr *attr);
void srq_release(struct srq_object *srq);
