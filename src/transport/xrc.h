/*
 * XRC. A target QP has no PD, receive queue or CQ of its own. Each request names an SRQ in its
 * XRCETH, and the target works with that SRQ's.
 */
#pragma once

#include "transport/refusal.h"

/* An SRQ's number is its process's slot and an index, so each process numbers its own. */
#define SRQN_INDEX_BITS 14
#define PROCESS_XRC_SRQS (1 << SRQN_INDEX_BITS)

struct xrc_srq {
	const void *domain;
	struct receive_queue *queue;
	struct cq *cq;
};

struct xrc_table {
	uint32_t process;
	struct xrc_srq *srqs[PROCESS_XRC_SRQS]; /* by a number's index */
};

/* Turns the target to the SRQ that the request names. */
bool xrc_select_srq(struct qp *qp, const struct packet *packet, struct refusal *refusal);
/* Drops the receive that it may hold, and takes these stand-ins. */
void xrc_leave_srq(struct qp *qp, struct receive_queue *no_receives, struct cq *no_cq);
