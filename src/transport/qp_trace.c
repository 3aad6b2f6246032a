/* The trace's line for a change of a QP's state, whether the program or an error has caused it. */
#include "base/trace.h"
#include "device/verb_names.h"
#include "transport/qp.h"

void qp_trace_state(const struct qp *qp, enum ibv_qp_state state)
{
	if (state != qp->state)
		trace_note(TRACE_STATE, qp->qpn, "state", "%s -> %s", qp_state_name(qp->state),
			   qp_state_name(state));
}
