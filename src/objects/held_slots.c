#include "objects/held_slots.h"

#include "transport/wqe.h"

/* The link that leads to the QP, or the end of its bucket. */
static struct held_slots **find(struct slot_holders *holders, uint32_t qpn)
{
	struct held_slots **link = &holders->buckets[qpn % HOLDER_BUCKETS];

	while (*link && (*link)->qp->qpn != qpn)
		link = &(*link)->next;
	return link;
}

void held_slots_start(struct slot_holders *holders, struct held_slots *held, struct qp *qp)
{
	*held = (struct held_slots){ .qp = qp, .depth = qp->send_queue.capacity };
	qp->send_queue.capacity = 0;
	spin_lock(&holders->lock);
	*find(holders, qp->qpn) = held;
	spin_unlock(&holders->lock);
}

void held_slots_stop(struct slot_holders *holders, struct held_slots *held)
{
	spin_lock(&holders->lock);
	*find(holders, held->qp->qpn) = held->next;
	spin_unlock(&holders->lock);
}

static bool is_signalled(const struct qp *qp, const struct send_wqe *wqe)
{
	return load_relaxed(&wqe->flags) & IBV_SEND_SIGNALED || qp->signals_all;
}

/* Completions come in order, and a finished request stays in its slot until that returns. */
static void return_through(struct held_slots *held, uint64_t wr_id)
{
	const struct qp *qp = held->qp;
	uint32_t finished = ring_consumer(&qp->send_queue);

	for (uint32_t index = held->returned; index != finished; index++) {
		if (is_signalled(qp, wqe_at(qp, index)) && wqe_at(qp, index)->wr_id == wr_id) {
			store_release(&held->returned, index + 1);
			return;
		}
	}
}

void held_slots_return(struct slot_holders *holders, uint32_t qpn, uint64_t wr_id)
{
	struct held_slots *held;

	spin_lock(&holders->lock);
	held = *find(holders, qpn);
	if (held)
		return_through(held, wr_id);
	spin_unlock(&holders->lock);
}

void held_slots_return_all(struct slot_holders *holders, struct held_slots *held)
{
	spin_lock(&holders->lock);
	store_release(&held->returned, ring_consumer(&held->qp->send_queue));
	spin_unlock(&holders->lock);
}

/* A queue that is full of work in progress is ordinary, and gets no message. */
static void explain_full(const struct held_slots *held, uint32_t returned)
{
	const struct qp *qp = held->qp;
	uint32_t depth = held->depth, index = returned;

	if (ring_producer(&qp->send_queue) == returned) /* the list alone is too long */
		return;
	while (index - returned < depth && !is_signalled(qp, wqe_at(qp, index)))
		index++;
	if (index - returned == depth)
		log_warn(
			"QP 0x%x: its send queue is full for good: on %s a slot returns only when a completion is polled, and none of its %u requests is signalled; signal at least one in %u",
			qp->qpn, qp->adapter->name, depth, depth);
	else if (ring_consumer(&qp->send_queue) - returned == depth)
		log_warn(
			"QP 0x%x: its send queue is full of %u finished requests: on %s a slot returns only when a completion is polled; poll the send CQ",
			qp->qpn, depth, qp->adapter->name);
}

bool held_slots_have_room(const struct held_slots *held, uint32_t index)
{
	uint32_t returned = load_acquire(&held->returned);

	if (!held->qp)
		return false;
	if (index - returned < held->depth)
		return true;
	explain_full(held, returned);
	return false;
}
