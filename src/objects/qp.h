/* Creating, changing and destroying QPs. */
#pragma once

#include "objects/cq.h"
#include "objects/srq.h"
#include "objects/xrcd.h"
#include "progress/lane_qp.h"

struct qp_object {
	struct object object;
	struct ibv_qp_cap cap;
	/* For verbs/: held while requests are written behind the send queue's producer. */
	struct lock post_lock;
	bool has_failed;	/* since it was last connected */
	bool layer_is_behind;	/* requests have left, of which the layers have yet to hear */
	struct lock layer_lock; /* for check/, which must know which requests a call has added */
	struct {
		uint32_t end;
		int error;
		struct send_wqe *last;
	} list; /* of ibv_wr_start() */
	struct receive_queue own_receives;
	struct cq_object *send_cq, *receive_cq; /* NULL for an XRC target */
	struct srq_object *srq;
	struct lane_qp qp;
	struct held_slots held;
	struct list in_domain; /* of an XRC target */
};

struct qp_request {
	struct object *pd;
	struct cq_object *send_cq, *receive_cq;
	struct srq_object *srq;
	struct ibv_qp_cap cap;
	enum ibv_qp_type type;
	bool signals_all;
	uint64_t user_handle;
};

int qp_object_create(const struct qp_request *request, struct qp_object **qp);
/* For xrc.h, which keeps it from the program. */
int qp_object_create_target(struct context *context, struct xrc_domain *domain,
			    struct qp_object **qp);
int qp_object_modify(struct qp_object *qp, const struct ibv_qp_attr *attr, int mask);
void qp_object_release(struct qp_object *qp);

/* The transport's view of it, for its send queue and what never changes. */
static inline struct qp *qp_transport(struct qp_object *qp)
{
	return &qp->qp.qp;
}

static inline uint32_t qp_object_number(const struct qp_object *qp)
{
	return qp->qp.qp.qpn;
}

/* Whether a request may be written at this index of the send queue. */
static inline bool qp_object_has_room(const struct qp_object *qp, uint32_t index)
{
	return likely(ring_has_room(&qp->qp.qp.send_queue, index)) ||
	       held_slots_have_room(&qp->held, index);
}
