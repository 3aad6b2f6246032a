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
static bool run_queue(struct tx_queue *queue, sender_fn *run)
{
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND && !list_empty(&queue->senders);
	     turn++) {
		struct sender *sender = list_first(&queue->senders, struct sender, node);
		uint32_t left = QUANTUM - queue->quantum_used;
		enum run_result result = run(sender, &left);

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
	bool more = false;

	list_for_each(queue, queues, struct tx_queue, node)
		more |= run_queue(queue, run);
	/* Two queues can wait for one ring, as a UD QP's does beside the connected QPs'. */
	if (!list_empty(queues))
		list_move_to_end(queues, queues->next);
	return more;
}
