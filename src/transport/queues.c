#include "transport/queues.h"

static enum cq_outcome push(struct cq *cq, const struct ib_uverbs_wc *completion, bool solicited)
{
	uint32_t index = ring_producer(&cq->ring), next = ring_after(&cq->ring, index);
	bool urgent = solicited || completion->status != IBV_WC_SUCCESS;

	if (unlikely(load_relaxed(&cq->failed)))
		return CQ_FAILED;
	if (unlikely(next == ring_consumer(&cq->ring))) {
		if (cq->ignores_overrun)
			return CQ_STORED;
		return exchange(&cq->failed, true) ? CQ_FAILED : CQ_OVERRUN;
	}
	*(struct ib_uverbs_wc *)ring_entry(&cq->ring, index) = *completion;
	ring_set_producer(&cq->ring, next);
	if (cq->arming < (urgent ? CQ_ARMED_SOLICITED : CQ_ARMED))
		return CQ_STORED;
	store_relaxed(&cq->arming, CQ_UNARMED);
	return CQ_NOTIFY;
}

enum cq_outcome cq_push(struct cq *cq, const struct ib_uverbs_wc *completion, bool solicited)
{
	enum cq_outcome outcome;

	spin_lock(&cq->lock);
	outcome = push(cq, completion, solicited);
	spin_unlock(&cq->lock);
	return outcome;
}

void cq_arm(struct cq *cq, bool solicited_only)
{
	spin_lock(&cq->lock);
	if (cq->arming != CQ_ARMED)
		store_relaxed(&cq->arming, solicited_only ? CQ_ARMED_SOLICITED : CQ_ARMED);
	spin_unlock(&cq->lock);
}

static bool take(struct receive_queue *queue, struct receive *receive)
{
	uint32_t index = ring_consumer(&queue->ring);
	const struct rxe_recv_wqe *wqe = ring_entry(&queue->ring, index);

	if (index == ring_producer(&queue->ring))
		return false;
	receive->wr_id = wqe->wr_id;
	receive->num_sge = load_relaxed(&wqe->dma.num_sge);
	receive->malformed = receive->num_sge > queue->max_sge;
	if (receive->malformed)
		receive->num_sge = 0;
	receive->capacity = 0;
	for (uint32_t i = 0; i < receive->num_sge; i++) {
		receive->sges[i] = wqe->dma.sge[i];
		receive->capacity += receive->sges[i].length;
	}
	/* The provider keeps the sum in 32 bits. */
	receive->malformed |= receive->capacity > UINT32_MAX;
	ring_set_consumer(&queue->ring, ring_after(&queue->ring, index));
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
