/*
 * What lives in an XRC domain: SRQs that requests name by number, and target QPs.
 *
 * As on Linux, the program holds only handles to a target, and the target goes with the last.
 */
#pragma once

#include "objects/qp.h"
#include "objects/xrcd.h"

struct xrc_srq_object {
	struct srq_object srq;
	struct xrc_srq entry;
	struct list node; /* in its domain */
	struct cq_object *cq;
};

/* Its `object.pd` is the XRCD. It has no `async.element`, so no verb takes it for a QP. */
struct qp_handle {
	struct object object;
	struct qp_object *target;
	struct qp_listener listener;
};

static inline bool is_xrc_target(const struct object *object)
{
	return object->kind == OBJECT_QP && !((const struct qp_object *)object)->send_cq;
}

int xrc_srq_create(struct object *pd, struct xrcd_object *xrcd, struct cq_object *cq,
		   const struct ibv_srq_attr *attr, uint64_t user_handle, struct srq_object **srq);
/* For an SRQ of any kind, before its queue goes. */
void xrc_srq_release(struct srq_object *srq);

int xrc_target_create(struct xrcd_object *xrcd, uint64_t user_handle, struct qp_handle **handle);
int xrc_target_open(struct xrcd_object *xrcd, uint32_t qpn, uint64_t user_handle,
		    struct qp_handle **handle);
/* As context_find(), but a handle to a target gives the target. */
struct qp_object *qp_find(const struct context *context, uint32_t handle, int *error);
void qp_handle_release(struct qp_handle *handle);
