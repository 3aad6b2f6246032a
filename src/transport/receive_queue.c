#include "transport/receive_queue.h"

int receive_queue_set_capacity(struct receive_queue *queue, uint32_t entries)
{
	struct ring spare;
	int error =
		ring_init_from(&spare, entries,
			       sizeof(struct receive_wqe) + queue->max_sge * sizeof(struct ibv_sge),
			       queue->allocator);

	if (error)
		return error;
	spin_lock(&queue->lock);
	queue->ring.stride = spare.stride;
	if (ring_count(&queue->ring) > entries)
		error = -EINVAL;
	else
		ring_swap_storage(&queue->ring, &spare);
	spin_unlock(&queue->lock);
	ring_free(&spare);
	return error;
}

int receive_queue_post(struct receive_queue *queue, uint64_t wr_id, const struct ibv_sge *sges,
		       uint32_t num_sge)
{
	uint32_t index = queue->ring.producer;
	struct receive_wqe *wqe = ring_entry(&queue->ring, index);
	uint64_t capacity = 0;

	if (unlikely(!ring_has_room(&queue->ring, index)))
		return -ENOMEM;
	if (unlikely(num_sge > queue->max_sge))
		return -EINVAL;
	for (uint32_t i = 0; i < num_sge; i++) {
		wqe->sges[i] = sges[i];
		capacity += sges[i].length;
	}
	wqe->wr_id = wr_id;
	wqe->capacity = capacity;
	wqe->num_sge = num_sge;
	wqe->malformed = capacity > UINT32_MAX;
	ring_set_producer(&queue->ring, index + 1);
	return 0;
}

static bool take(struct receive_queue *queue, struct receive *receive)
{
	uint32_t index = queue->ring.consumer;
	const struct receive_wqe *wqe = ring_entry(&queue->ring, index);

	_Static_assert(sizeof(*wqe) == offsetof(struct receive, sges), "both begin alike");
	if (unlikely(index == ring_producer(&queue->ring)))
		return false;
	memcpy(receive, wqe, sizeof(*wqe) + sizeof(wqe->sges[0])); /* every slot has room for one */
	for (uint32_t i = 1; unlikely(i < wqe->num_sge); i++)
		receive->sges[i] = wqe->sges[i];
	ring_set_consumer(&queue->ring, index + 1);
	return true;
}

bool receive_queue_take(struct receive_queue *queue, struct receive *receive, bool *limit_reached)
{
	bool taken;

	*limit_reached = false;
	if (!queue->shared)
		return take(queue, receive);
	spin_lock(&queue->lock);
	taken = take(queue, receive);
	if (taken && ring_count(&queue->ring) < queue->limit) {
		queue->limit = 0;
		*limit_reached = true;
	}
	spin_unlock(&queue->lock);
	return taken;
}
