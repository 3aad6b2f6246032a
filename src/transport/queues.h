/* Completion and receive queues. QPs of several lanes may share one, so each has its own lock. */
#pragma once

#include <infiniband/verbs.h>

#include "base/spinlock.h"
#include "device/caps.h"
#include "transport/ring.h"

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED
};

struct cq {
	struct spinlock lock;
	struct ring ring;
	enum cq_arming arming;
	bool ignores_overrun;
	bool failed;
};

enum cq_outcome {
	CQ_STORED,
	CQ_NOTIFY,  /* stored, and the program asked to hear of it */
	CQ_OVERRUN, /* lost, and the CQ has failed by it */
	CQ_FAILED,  /* lost to an earlier failure */
};

enum cq_outcome cq_push(struct cq *cq, const struct ib_uverbs_wc *completion, bool solicited);
void cq_arm(struct cq *cq, bool solicited_only);

/* A QP's own receive queue, or an SRQ. */
struct receive_queue {
	struct spinlock lock; /* taken only if shared */
	bool shared;
	bool failed;
	struct ring ring;
	uint32_t pd, max_sge;
	uint32_t limit; /* 0 while the limit event is not armed */
};

/* A receive request, out of its ring. */
struct receive {
	uint64_t wr_id;
	uint64_t capacity;
	uint32_t num_sge;
	bool malformed;
	struct rxe_sge sges[MAX_SGE];
};

/* Returns false if the queue is empty. */
bool receive_queue_take(struct receive_queue *queue, struct receive *receive, bool *limit_reached);
