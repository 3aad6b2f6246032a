#include "transport/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "transport/held.h"

void qp_raise(struct qp *qp, enum ibv_event_type type)
{
	qp->transport->observer->event(qp, qp, type);
}

void qp_report(struct qp *qp, enum counter counter, const char *advice, const char *format, ...)
{
	char cause[CAUSE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	qp->transport->observer->failed(qp, &(struct failure){ counter, cause, advice });
}

bool qp_complete_now(struct qp *qp, struct cq *cq, uint32_t event, struct completion *completion,
		     bool solicited)
{
	enum cq_outcome outcome;

	completion->qpn = qp->qpn;
	outcome = cq_push(cq, completion, solicited);
	if (outcome == CQ_NOTIFY)
		qp->wants |= event;
	else if (unlikely(outcome == CQ_OVERRUN))
		qp->transport->observer->event(qp, cq, IBV_EVENT_CQ_ERR);
	return outcome <= CQ_NOTIFY;
}

bool qp_complete(struct qp *qp, struct cq *cq, uint32_t event, struct completion *completion,
		 bool solicited)
{
	return (unlikely(qp->held) &&
		held_take_completion(qp, event == WANT_SEND_EVENT ? SEND_SIDE : RECEIVE_SIDE,
				     *completion, solicited)) ||
	       qp_complete_now(qp, cq, event, completion, solicited);
}
