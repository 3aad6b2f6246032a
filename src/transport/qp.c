/* A QP as a whole: what it accepts, and when it next needs the time. */
#include "transport/qp.h"

#include "transport/completer.h"
#include "transport/recovery.h"
#include "transport/report.h"
#include "transport/responder.h"
#include "transport/timing.h"

#define CNP_INTERVAL (50 * MICROSECOND)
#define PKEY_PARTITION_MASK 0x7fff

static bool accepts(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	if (unlikely(!qp_can_receive(qp)) ||
	    (unlikely((packet->opcode & SERVICE_MASK) != qp->service.opcode_prefix) &&
	     packet->opcode != OP_CNP))
		return false;
	if (unlikely((packet->pkey ^ DEFAULT_PKEY) & PKEY_PARTITION_MASK)) {
		count(qp->port_counters, COUNTER_BAD_PKEY, packet->span);
		return false;
	}
	if (likely(qp->service.one_destination))
		return qp_is_connected_to(qp, flow);
	if (qp->service.connected)
		return qp_is_connected_to(qp, flow) &&
		       (qp->service.responds || !opcode_is_request(packet->opcode));
	if (!(opcode_traits(packet->opcode) & HAS_DETH))
		return packet->opcode == OP_CNP;
	count(qp->port_counters, COUNTER_BAD_QKEY, packet->qkey != qp->attr.qkey);
	return packet->qkey == qp->attr.qkey;
}

static COLD void on_cnp(struct qp *qp)
{
	qp_count(qp, qp->service.connected ? COUNTER_RP_CNP_HANDLED : COUNTER_RP_CNP_IGNORED, 1);
	if (qp->service.connected)
		congestion_on_cnp(&qp->congestion, qp->transport->now);
}

static COLD void on_congestion_mark(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	enum operation operation = opcode_operation(packet->opcode);

	qp_count(qp, COUNTER_NP_ECN_MARKED_ROCE_PACKETS, packet->span);
	/* Slowing a peer that sends only ACKs would relieve nothing. */
	if (!qp->service.connected || operation >= OPERATION_ACK ||
	    (responder->last_cnp && qp->transport->now < responder->last_cnp + CNP_INTERVAL))
		return;
	responder->last_cnp = qp->transport->now;
	responder->cnp_pending = true;
	qp->wants |= WANT_NOTICE;
}

static bool dispatch(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	if (!opcode_is_request(packet->opcode)) {
		if (likely(packet->opcode != OP_CNP))
			return completer_receive(qp, packet);
		on_cnp(qp);
		return true;
	}
	if (unlikely(qp->state == IBV_QPS_RTR) && qp->service.connected &&
	    !qp->responder.established) {
		qp->responder.established = true;
		qp_raise(qp, IBV_EVENT_COMM_EST);
	}
	return responder_receive(qp, packet, flow);
}

/* Returns false, having counted nothing, for a frame whose packets meet different fates. */
static bool receive_whole(struct qp *qp, const struct packet *packet, const struct flow *flow,
			  uint32_t wire_size)
{
	if (unlikely(!accepts(qp, packet, flow))) {
		qp_count(qp, COUNTER_RX_ROCE_DISCARDS, packet->span);
		return true;
	}
	if (unlikely(!dispatch(qp, packet, flow)))
		return false;
	qp_count_good(qp, packet->span, wire_size);
	if (unlikely(flow_congested(flow)))
		on_congestion_mark(qp, packet);
	return true;
}

static COLD void receive_one_by_one(struct qp *qp, const struct packet *frame,
				    const struct flow *flow)
{
	struct packet packet;

	for (uint32_t i = 0; i < frame->span; i++) {
		packet_slice(frame, i, &packet);
		receive_whole(qp, &packet, flow, packet_wire_size(&packet, flow));
	}
}

void qp_receive(struct qp *qp, const struct packet *packet, const struct flow *flow,
		uint32_t wire_size)
{
	if (unlikely(!receive_whole(qp, packet, flow, wire_size)))
		receive_one_by_one(qp, packet, flow);
}

uint64_t qp_deadline(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	/* A stopped timer is 0, which the subtraction turns into the latest time there is. */
	uint64_t earliest =
		min_u64(min_u64(requester->ack_deadline - 1, requester->probe_deadline - 1),
			min_u64(requester->rnr_deadline - 1, qp->congestion.paused_until - 1));

	if (unlikely(qp->held))
		earliest = min_u64(earliest, held_deadline(qp->held) - 1);
	return earliest >= NEVER / 2 ? NEVER : earliest + 1;
}

void qp_expire(struct qp *qp)
{
	if (qp->congestion.paused_until && qp->congestion.paused_until <= qp->transport->now) {
		qp->congestion.paused_until = 0;
		qp->wants |= WANT_REQUESTER | WANT_RESPONDER;
	}
	if (qp->held)
		timing_expire(qp);
	recovery_expire(qp);
	qp->wants |= WANT_TIMER;
}
