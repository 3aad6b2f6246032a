#include "transport/xrc.h"

static COLD bool refuse_srq(struct refusal *refusal, const char *cause, const char *advice)
{
	*refusal = (struct refusal){ .syndrome = AETH_NAK_INVALID_REQUEST,
				     .status = IBV_WC_REM_INV_REQ_ERR,
				     .failure = { COUNTER_RES_SRQ_ERR, cause, advice } };
	return false;
}

NOINLINE bool xrc_select_srq(struct qp *qp, const struct packet *packet, struct refusal *refusal)
{
	const struct xrc_table *table = qp->transport->xrc_table;
	const struct responder *responder = &qp->responder;
	const struct xrc_srq *srq;

	if (!(opcode_traits(packet->opcode) & HAS_XRCETH))
		return true; /* a reserved opcode, which is refused as such */
	if (packet->srqn >> SRQN_INDEX_BITS != table->process)
		return refuse_srq(
			refusal, "for an SRQ that is not this process's",
			"Check remote_srqn. Unlike an adapter, uroce cannot deliver to another process's SRQ: give each process an XRC target of its own.");
	srq = load_acquire(&table->srqs[packet->srqn % PROCESS_XRC_SRQS]);
	if (!srq || srq->domain != qp->xrc_domain)
		return refuse_srq(
			refusal, "for an SRQ that is not in the QP's XRC domain",
			"Set remote_srqn to what ibv_get_srq_num gives for a live SRQ of the target's domain.");
	if (srq->queue != qp->receive_queue &&
	    (responder->has_receive || responder->operation != OPERATION_RESERVED))
		return refuse_srq(refusal, "that changes its SRQ in mid-message",
				  "All packets of a message must name one SRQ; check the sender.");
	qp->receive_queue = srq->queue;
	qp->receive_cq = srq->cq;
	qp->pd = srq->queue->pd;
	return true;
}

void xrc_leave_srq(struct qp *qp, struct receive_queue *no_receives, struct cq *no_cq)
{
	qp->responder.has_receive = false;
	qp->receive_queue = no_receives;
	qp->receive_cq = no_cq;
}
