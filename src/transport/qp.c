/* A QP as a whole: what it accepts, when it next needs the time, and how it fails. */
#include <stdarg.h>
#include <stdio.h>

#include "fault/parse.h"
#include "transport/internal.h"

#define CNP_INTERVAL (50 * MICROSECOND)
#define PKEY_PARTITION_MASK 0x7fff

void qp_raise(struct qp *qp, enum ibv_event_type type)
{
	qp->transport->ops->event(qp, qp, type);
}

void qp_report(struct qp *qp, enum counter counter, const char *format, ...)
{
	char cause[CAUSE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	qp->transport->ops->failed(qp, counter, cause);
}

void qp_flush_receives(struct qp *qp)
{
	/* An SRQ keeps its requests for the other QPs. */
	while (qp->responder.has_receive || (!qp->receive_queue->shared && receive_take(qp)))
		receive_complete(qp,
				 &(struct ib_uverbs_wc){ .status = IBV_WC_WR_FLUSH_ERR,
							 .opcode = IBV_WC_RECV },
				 false);
}

void qp_fail(struct qp *qp)
{
	store_relaxed(&qp->state, IBV_QPS_ERR);
	wqe_flush(qp);
	qp_flush_receives(qp);
	if (qp->receive_queue->shared)
		qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

bool qp_complete(struct qp *qp, struct cq *cq, struct ib_uverbs_wc *completion, bool solicited)
{
	enum cq_outcome outcome;

	completion->qp_num = qp->qpn;
	outcome = cq_push(cq, completion, solicited);
	if (outcome == CQ_NOTIFY)
		qp->transport->ops->notify(qp, cq);
	else if (unlikely(outcome == CQ_OVERRUN))
		qp->transport->ops->event(qp, cq, IBV_EVENT_CQ_ERR);
	return outcome <= CQ_NOTIFY;
}

static void fail_fatally(struct qp *qp)
{
	store_relaxed(&qp->state, IBV_QPS_ERR);
	qp_raise(qp, IBV_EVENT_QP_FATAL);
	qp_fail(qp);
}

void qp_lose_cq(struct qp *qp)
{
	qp_report(qp, COUNTER_RES_CMP_ERR, "a send completion that the CQ could not take");
	fail_fatally(qp);
}

void qp_strike(struct qp *qp, enum fault_kind kind, bool receiving)
{
	static const enum counter counters[] = {
		[FAULT_QP_FATAL] = COUNTER_UNRECOVERABLE_ERR,
		[FAULT_CQ_ERROR] = COUNTER_RES_CMP_ERR,
		[FAULT_CQ_LOAD] = COUNTER_RES_CQ_LOAD_ERR,
		[FAULT_SRQ_ERROR] = COUNTER_RES_SRQ_ERR,
		[FAULT_SRQ_LOAD] = COUNTER_RES_SRQ_LOAD_ERR,
		[FAULT_DEVICE_FATAL] = COUNTER_UNRECOVERABLE_ERR,
	};
	struct cq *cq = receiving ? qp->receive_cq : qp->send_cq;

	if (qp->state == IBV_QPS_ERR)
		return;
	qp_count(qp, counters[kind], 1);
	if (kind == FAULT_DEVICE_FATAL) { /* the device has an event and a message of its own */
		responses_drop(qp);
		qp_fail(qp);
		return;
	}
	qp_report(qp, COUNTER_UNRECOVERABLE_ERR, "the injected fault %s", fault_kind_names[kind]);
	if ((kind == FAULT_CQ_ERROR || kind == FAULT_CQ_LOAD) && !exchange(&cq->failed, true))
		qp->transport->ops->event(qp, cq, IBV_EVENT_CQ_ERR);
	if (FAULT_BIT(kind) & SRQ_FAULTS && !exchange(&qp->receive_queue->failed, true))
		qp->transport->ops->event(qp, qp->receive_queue, IBV_EVENT_SRQ_ERR);
	fail_fatally(qp);
}

uint32_t qp_room(struct qp *qp, struct path *path, uint32_t dest_qpn, enum run_result *result)
{
	uint32_t allowance = congestion_allowance(&qp->congestion, qp->transport->now, qp->mtu);

	*result = allowance ? RUN_BLOCKED : RUN_IDLE;
	return allowance ? min_u64(allowance, qp->transport->ops->room(qp, path, dest_qpn)) : 0;
}

int qp_transmit(struct qp *qp, struct path *path, struct packet *frame, struct iovec *payload)
{
	frame->pkey = DEFAULT_PKEY;
	frame->psn &= PSN_MASK;
	frame->mtu = qp->mtu;
	if (frame->length)
		congestion_on_send(&qp->congestion, qp->transport->now, frame->length);
	return qp->transport->ops->transmit(qp, path, frame, &(struct gather){ payload });
}

int qp_doorbell(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (likely(qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD)) {
		qp->wants_requester = true;
		return 0;
	}
	if (qp->state > IBV_QPS_SQD) {
		wqe_flush(qp);
		return 0;
	}
	requester->head = requester->sending = requester->prepared = ring_producer(&qp->send_queue);
	ring_set_consumer(&qp->send_queue, requester->head);
	return -EINVAL;
}

static bool accepts(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	static const uint8_t services[] = {
		[IBV_QPT_RC] = SERVICE_RC, [IBV_QPT_UC] = SERVICE_UC, [IBV_QPT_UD] = SERVICE_UD
	};

	if (!qp_can_receive(qp) ||
	    ((packet->opcode & SERVICE_MASK) != services[qp->type] && packet->opcode != OP_CNP))
		return false;
	if ((packet->pkey ^ DEFAULT_PKEY) & PKEY_PARTITION_MASK) {
		count(qp->port_counters, COUNTER_BAD_PKEY, packet->span);
		return false;
	}
	if (qp->type != IBV_QPT_UD)
		return gid_equal(&flow->sgid, &qp->path.flow.dgid) &&
		       gid_equal(&flow->dgid, &qp->path.flow.sgid);
	if (!(opcode_traits(packet->opcode) & HAS_DETH))
		return packet->opcode == OP_CNP;
	count(qp->port_counters, COUNTER_BAD_QKEY, packet->qkey != qp->attr.qkey);
	return packet->qkey == qp->attr.qkey;
}

static void on_cnp(struct qp *qp)
{
	qp_count(qp, qp->type == IBV_QPT_UD ? COUNTER_RP_CNP_IGNORED : COUNTER_RP_CNP_HANDLED, 1);
	if (qp->type != IBV_QPT_UD)
		congestion_on_cnp(&qp->congestion, qp->transport->now);
}

static void on_congestion_mark(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	enum operation operation = opcode_operation(packet->opcode);

	qp_count(qp, COUNTER_NP_ECN_MARKED_ROCE_PACKETS, packet->span);
	/* Slowing a peer that sends only ACKs would relieve nothing. */
	if (qp->type == IBV_QPT_UD || operation >= OPERATION_ACK ||
	    (responder->last_cnp && qp->transport->now < responder->last_cnp + CNP_INTERVAL))
		return;
	responder->last_cnp = qp->transport->now;
	responder->cnp_pending = qp->wants_responder = true;
}

static bool dispatch(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	if (packet->opcode == OP_CNP) {
		on_cnp(qp);
		return true;
	}
	if (!opcode_is_request(packet->opcode))
		return completer_receive(qp, packet);
	if (unlikely(qp->state == IBV_QPS_RTR) && qp->type != IBV_QPT_UD &&
	    !qp->responder.established) {
		qp->responder.established = true;
		qp_raise(qp, IBV_EVENT_COMM_EST);
	}
	return responder_receive(qp, packet, flow);
}

/* Returns false, having counted nothing, for a frame whose packets meet different fates. */
static bool receive_whole(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	if (unlikely(!accepts(qp, packet, flow))) {
		qp_count(qp, COUNTER_RX_ROCE_DISCARDS, packet->span);
		return true;
	}
	if (unlikely(!dispatch(qp, packet, flow)))
		return false;
	qp_count(qp, COUNTER_RX_ROCE_GOOD_PKTS, packet->span);
	qp_count(qp, COUNTER_RX_ROCE_GOOD_BYTES, packet_wire_size(packet, flow));
	if (unlikely(flow_congested(flow)))
		on_congestion_mark(qp, packet);
	return true;
}

void qp_receive(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	struct packet slice;

	if (likely(receive_whole(qp, packet, flow)))
		return;
	for (uint32_t i = 0; i < packet->span; i++) {
		packet_slice(packet, i, &slice);
		receive_whole(qp, &slice, flow);
	}
}

uint64_t qp_deadline(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	/* A stopped timer is 0, which the subtraction turns into the latest time there is. */
	uint64_t earliest =
		min_u64(min_u64(requester->ack_deadline - 1, requester->probe_deadline - 1),
			min_u64(requester->rnr_deadline - 1, qp->congestion.paused_until - 1));

	return earliest == NEVER ? NEVER : earliest + 1;
}

void qp_expire(struct qp *qp)
{
	if (qp->congestion.paused_until && qp->congestion.paused_until <= qp->transport->now) {
		qp->congestion.paused_until = 0;
		qp->wants_requester = qp->wants_responder = true;
	}
	recovery_expire(qp);
}
