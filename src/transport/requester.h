/*
 * Turns send work requests into frames. For each frame the caller asks what is next and how much of
 * it is allowed, finds room on the path, has the frame built, sends it, and commits it.
 */
#pragma once

#include "transport/qp.h"

enum requester_limit {
	LIMIT_OWN,    /* its congestion window or rate; it will ask to run again */
	LIMIT_SHARED, /* the budget that all QPs share; the caller tries again */
};

/* Work requests were posted. Returns -EINVAL, and drops them, if the QP cannot send yet. */
int requester_doorbell(struct qp *qp);
/* Whether the latest request is signalled and the one before it not. There must be two. */
bool requester_latest_is_awaited(const struct qp *qp);
/* Chooses the request and its path. Returns false if there is none, or it has to wait. */
bool requester_next(struct qp *qp, struct outgoing *out);
/* How many packets the next frame may have. If none, `*limit` says why. */
uint32_t requester_allowance(struct qp *qp, enum requester_limit *limit);
/*
 * Builds a frame of up to `room` packets. One of `quantum_left` packets or more is the QP's last
 * for a while. Returns false if the request was refused instead.
 */
bool requester_build(struct qp *qp, struct outgoing *out, uint32_t room, uint32_t quantum_left);
/* `error` is -EFAULT if the payload could not be read. Loss is no error. */
void requester_commit(struct qp *qp, const struct outgoing *out, int error);

/* For the transport. */
/* The QP has a new path, and nothing in flight. */
void requester_adopt_path(struct qp *qp);
void requester_start(struct qp *qp);
/* The end of the READ request that covers this PSN. */
uint32_t requester_chunk_end(const struct qp *qp, const struct send_wqe *wqe, uint32_t psn);
