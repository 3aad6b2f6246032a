/*
 * Layers stand between a program and the verbs that post, poll and arm: the checker, the trace and
 * faults on calls. Until one is added, the program's pointers lead straight to verbs/.
 */
#pragma once

#include "objects/qp.h"

enum verb {
	VERB_POST_SEND,
	VERB_WR_COMPLETE,
	VERB_BIND_MW,
	VERB_POST_RECV,
	VERB_POST_SRQ_RECV,
	VERB_POLL_CQ,
	VERB_START_POLL,
	VERB_NEXT_POLL,
	VERB_REQ_NOTIFY_CQ,
	VERBS
};

/* "ibv_post_send" and so on. */
extern const char *const verb_names[VERBS];

/* Any of these may be NULL. They run in the program's thread, and hold no lane's lock. */
struct layer {
	/*
	 * A negative errno value fails the call by its own convention, and with no effect. `opcode`
	 * is that of the first send request, or -1.
	 */
	int (*before)(enum verb verb, struct object *object, int opcode);
	/* Follows each `before` that gave 0. The result is a negative errno value, or a count. */
	void (*after)(enum verb verb, struct object *object, int result);

	/*
	 * The rest come between those two. wqe_at() gives the requests as they were posted; `list`
	 * is the program's own, or NULL if it did not call ibv_post_send().
	 */
	void (*sends_posted)(struct qp_object *qp, uint32_t first, uint32_t end,
			     const struct ibv_send_wr *list);
	/* `queue` is a QP or an SRQ. */
	void (*receive_posted)(struct object *queue, const struct ibv_recv_wr *request);
	/* Another thread may have polled it before the post has returned. */
	void (*polled)(struct cq_object *cq, const struct ibv_wc *wc);
	void (*armed)(struct cq_object *cq, bool solicited_only);
};

/* For the life of the process and of its forks. Adding one twice does nothing. */
void layer_add(const struct layer *layer);
/* Brings the layers in front of what was opened before the first. The caller holds process.lock. */
void layers_cover(struct process *process);
