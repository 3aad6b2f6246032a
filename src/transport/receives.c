#include "transport/receives.h"

#include "transport/report.h"

bool receive_take(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	bool limit_reached;

	if (responder->has_receive)
		return true;
	responder->has_receive =
		receive_queue_take(qp->receive_queue, &responder->receive, &limit_reached);
	if (unlikely(limit_reached))
		qp->transport->observer->event(qp, qp->receive_queue, IBV_EVENT_SRQ_LIMIT_REACHED);
	return responder->has_receive;
}

static bool complete(struct qp *qp, struct completion *completion, bool solicited)
{
	qp->responder.has_receive = false;
	completion->wr_id = qp->responder.receive.wr_id;
	return qp_complete(qp, qp->receive_cq, WANT_RECEIVE_EVENT, completion, solicited);
}

bool receive_complete(struct qp *qp, struct completion *completion, bool solicited)
{
	if (unlikely(!complete(qp, completion, solicited)))
		return false;
	qp_count(qp, COUNTER_RDMA_RECVS, 1);
	return true;
}

void receive_fail(struct qp *qp, enum ibv_wc_status status)
{
	qp_count(qp, COUNTER_RESP_CQE_ERROR, 1);
	qp_count(qp, COUNTER_RESP_CQE_FLUSH_ERROR, status == IBV_WC_WR_FLUSH_ERR);
	complete(qp, &(struct completion){ .status = status, .opcode = IBV_WC_RECV }, false);
}

void receives_flush(struct qp *qp)
{
	/* Whoever posts after this sees the error state, and asks for another flush. */
	spin_lock(&qp->receive_queue->lock);
	spin_unlock(&qp->receive_queue->lock);
	/* An SRQ keeps its requests for the other QPs. */
	while (qp->responder.has_receive || (!qp->receive_queue->shared && receive_take(qp)))
		receive_fail(qp, IBV_WC_WR_FLUSH_ERR);
}
