/* Gives each of a lane's senders its turn at what they share. It knows nothing of packets. */
#pragma once

#include "base/list.h"

#define QUANTUM 128 /* packets that one sender sends before the next has its turn */

/* Senders that go the same way, and that all wait when the first one has to. Starts zeroed. */
struct tx_queue {
	struct list senders, node;
	uint32_t quantum_used; /* by the first sender */
};

/* A QP's requester or its responder. Starts zeroed. */
struct sender {
	struct list node;
	struct tx_queue *queue;
	bool responds;
};

struct scheduler {
	struct list busy_queues;
};

enum run_result {
	RUN_IDLE,    /* until it is added again */
	RUN_MORE,    /* it has used up its quantum */
	RUN_BLOCKED, /* until its way has room */
};

/* Sends what it can, and takes that off `*quantum_left`. It may add senders, but remove none. */
typedef enum run_result sender_fn(struct sender *sender, uint32_t *quantum_left);

void scheduler_init(struct scheduler *scheduler);
/* Does nothing to a sender that waits already. */
void scheduler_add(struct scheduler *scheduler, struct sender *sender);
/* One bounded round over all queues. Returns whether a sender could go on at once. */
bool scheduler_run(struct scheduler *scheduler, sender_fn *run);

static inline void scheduler_remove(struct sender *sender)
{
	list_remove(&sender->node);
}

/* Call before a queue's memory goes. It must have no senders. */
static inline void scheduler_drop_queue(struct tx_queue *queue)
{
	list_remove(&queue->node);
}

static inline bool scheduler_is_idle(const struct scheduler *scheduler)
{
	return list_empty(&scheduler->busy_queues);
}

/* Whether a sender could run now without passing another. */
static inline bool tx_queue_is_idle(const struct tx_queue *queue)
{
	return !list_linked(&queue->node);
}

static inline bool sender_is_waiting(const struct sender *sender)
{
	return list_linked(&sender->node);
}
