#include "transport/failure.h"

#include "transport/held.h"
#include "transport/receives.h"
#include "transport/wqe.h"

void qp_fail(struct qp *qp)
{
	qp_set_state(qp, IBV_QPS_ERR);
	if (qp->held)
		held_flush(qp);
	wqe_flush(qp);
	receives_flush(qp);
	if (qp->receive_queue->shared && !qp->service.selects_srq)
		qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_fail_with_event(struct qp *qp, enum ibv_event_type type)
{
	qp_set_state(qp, IBV_QPS_ERR); /* whoever reads the event may query the state */
	qp_raise(qp, type);
	qp_fail(qp);
}
