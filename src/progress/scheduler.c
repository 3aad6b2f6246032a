#include "progress/scheduler.h"

#define TURNS_PER_ROUND 8 /* on one queue */

void scheduler_init(struct scheduler *scheduler)
{
	list_init(&scheduler->busy_queues);
}

void scheduler_add(struct scheduler *scheduler, struct sender *sender)
{
	struct tx_queue *queue = sender->queue;

	if (tx_queue_is_idle(queue)) {
		list_init(&queue->senders);
		queue->quantum_used = 0;
		list_append(&scheduler->busy_queues, &queue->node);
	}
	list_append(&queue->senders, &sender->node);
}

/*
 * A blocked sender keeps the rest of its quantum. Otherwise many QPs would get a packet each as
 * room comes free, and each packet would need its own ACK.
 */
static bool run_queue(struct tx_queue *queue, sender_fn *run, bool *sent)
{
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND && !list_empty(&queue->senders);
	     turn++) {
		struct sender *sender = list_first(&queue->senders, struct sender, node);
		uint32_t left = QUANTUM - queue->quantum_used;
		enum run_result result = run(sender, &left);

		*sent |= left != QUANTUM - queue->quantum_used;
		queue->quantum_used = result == RUN_BLOCKED && left ? QUANTUM - left : 0;
		if (result == RUN_IDLE)
			list_remove(&sender->node);
		else if (result == RUN_MORE || !left)
			list_move_to_end(&queue->senders, &sender->node);
		if (result == RUN_BLOCKED)
			return false;
	}
	if (list_empty(&queue->senders))
		list_remove(&queue->node);
	return !tx_queue_is_idle(queue);
}

bool scheduler_run(struct scheduler *scheduler, sender_fn *run)
{
	struct list *queues = &scheduler->busy_queues;
	struct list served = LIST_INIT(served);
	bool more = false;

	list_for_each(queue, queues, struct tx_queue, node) {
		bool sent = false;

		more |= run_queue(queue, run, &sent);
		if (sent && !tx_queue_is_idle(queue))
			list_move_to_end(&served, &queue->node);
	}
	/* Queues can wait for one ring, so those that got nothing go first in the next round. */
	list_for_each(queue, &served, struct tx_queue, node)
		list_move_to_end(queues, &queue->node);
	return more;
}
