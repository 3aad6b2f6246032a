#include "verbs/receive.h"

#include "objects/qp.h"
#include "progress/doorbell.h"
#include "verbs/lookup.h"

/* Leaves in `*list` the request that was refused, or NULL. The caller holds the queue's lock. */
static int post_list(struct receive_queue *queue, struct ibv_recv_wr **list)
{
	struct ibv_recv_wr *request = *list;
	int error = 0;

	for (; request; request = request->next) {
		error = receive_queue_post(queue, request->wr_id, request->sg_list,
					   request->num_sge);
		if (unlikely(error))
			break;
	}
	*list = request;
	return -error;
}

static COLD void explain(const struct receive_queue *queue, int error)
{
	if (error == EINVAL)
		log_warn(
			"a receive request exceeds its queue's %s of %u; split it, or ask for more",
			queue->shared ? "max_sge" : "max_recv_sge", queue->max_sge);
}

static COLD int refuse_for_qp(const struct qp_object *qp)
{
	if (qp->srq)
		log_warn("QP 0x%x takes its receives from an SRQ; use ibv_post_srq_recv",
			 qp_object_number(qp));
	else
		log_warn("QP 0x%x cannot take receives in RESET; move it to INIT first",
			 qp_object_number(qp));
	return EINVAL;
}

static COLD int explain_for_qp(const struct qp_object *qp, int error)
{
	if (!qp->own_receives.ring.entries)
		return -refuse(EINVAL, "QP 0x%x is an XRC initiator, and takes no receives",
			       qp_object_number(qp));
	explain(&qp->own_receives, error);
	return error;
}

HOT int verbs_post_recv(struct ibv_qp *shell, struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct qp_object *qp = verbs_lookup(shell, shell->handle);
	enum ibv_qp_state state;
	int error;

	if (unlikely(!bad))
		return EINVAL;
	*bad = list;
	if (unlikely(!qp || !list))
		return qp ? EINVAL : verbs_refuse_qp(shell);
	if (unlikely(qp->srq || load_relaxed(&qp_transport(qp)->state) == IBV_QPS_RESET))
		return refuse_for_qp(qp);
	spin_lock(&qp->own_receives.lock);
	error = post_list(&qp->own_receives, bad);
	/* Whoever fails the QP takes this lock before it flushes, so one of us flushes these. */
	state = load_relaxed(&qp_transport(qp)->state);
	spin_unlock(&qp->own_receives.lock);
	if (unlikely(state == IBV_QPS_ERR))
		doorbell_flush_receives(&qp->qp);
	return unlikely(error) ? explain_for_qp(qp, error) : 0;
}

HOT int verbs_post_srq_recv(struct ibv_srq *shell, struct ibv_recv_wr *list,
			    struct ibv_recv_wr **bad)
{
	struct srq_object *srq = verbs_lookup(shell, shell->handle);
	int error;

	if (likely(srq)) {
		spin_lock(&srq->srq.queue.lock);
		error = post_list(&srq->srq.queue, &list);
		spin_unlock(&srq->srq.queue.lock);
		if (unlikely(error))
			explain(&srq->srq.queue, error);
	} else {
		error = verbs_refuse_inherited();
	}
	if (unlikely(error) && bad)
		*bad = list;
	return error;
}
