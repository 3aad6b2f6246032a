#include "progress/observer.h"

#include "base/trace.h"
#include "device/verb_names.h"
#include "progress/settle.h"

static void raise_for_qp(struct lane_qp *qp, enum ibv_event_type type)
{
	if (qp->async)
		event_source_raise(qp->async, type);
	list_for_each(listener, &qp->listeners, struct qp_listener, node)
		event_source_raise(&listener->events, type);
}

static void on_event(struct qp *qp, void *source, enum ibv_event_type type)
{
	trace_note(TRACE_EVENT, qp->qpn, "event", "%s", async_event_name(type));
	if (source == qp)
		raise_for_qp(lane_qp_of(qp), type);
	else if (source == qp->receive_queue)
		event_source_raise(container_of(source, struct lane_srq, queue)->async, type);
	else
		event_source_raise(lane_cq_of(source)->async, type);
}

static void record_failure(struct qp *qp, const struct failure *failure)
{
	struct lane *lane = lane_qp_of(qp)->lane;
	const struct client *client = lane->engine->client;
	const struct process_slot *slot = &client->state->processes[client->slot];
	struct lane_record *record = lane->record;
	struct qp_error *error = &record->errors[record->error_count++ % QP_ERROR_HISTORY];

	store_release(&error->time, 0);
	count(qp->port_counters, COUNTER_QP_FAILURES, 1);
	error->job = slot->job;
	error->pid = slot->pid;
	memcpy(error->command, slot->command, sizeof(error->command));
	error->device = qp->path.device;
	error->qpn = qp->qpn;
	error->peer_qpn = qp->attr.dest_qp_num;
	error->peer = qp->path.flow.dgid;
	error->counter = failure->counter;
	copy_string(error->cause, sizeof(error->cause), failure->cause);
	copy_string(error->advice, sizeof(error->advice), failure->advice ? failure->advice : "");
	store_release(&error->time, clock_read(CLOCK_REALTIME));
}

static const char *advice_for(const struct failure *failure)
{
	if (failure->advice)
		return failure->advice;
	return failure->counter < NAMED_COUNTERS ? counter_info(failure->counter)->advice
						 : "`uroce explain` shows the latest failures.";
}

static void on_failed(struct qp *qp, const struct failure *failure)
{
	struct lane_qp *owner = lane_qp_of(qp);
	const char *device = owner->lane->engine->client->state->devices[qp->path.device].name;

	record_failure(qp, failure);
	if (!qp->service.reliable) { /* it may lose no more than the one message */
		log_warn_at_most(10, "%s: QP 0x%x could not carry out %s. %s", device, qp->qpn,
				 failure->cause, advice_for(failure));
		return;
	}
	lane_bar_direct_copies(owner); /* none may land after the program has seen the failure */
	log_warn_at_most(10, "%s: QP 0x%x (peer 0x%x at %s) failed on %s. %s", device, qp->qpn,
			 qp->attr.dest_qp_num, gid_format(&qp->path.flow.dgid).text, failure->cause,
			 advice_for(failure));
}

const struct transport_observer lane_observer = { on_event, on_failed };
