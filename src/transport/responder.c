/* Puts arriving requests in sequence, and deals with those that cannot be carried out. */
#include "transport/internal.h"

static const char *const request_names[] = {
	[OPERATION_RESERVED] = "request", [OPERATION_SEND] = "SEND",
	[OPERATION_WRITE] = "WRITE",	  [OPERATION_READ] = "READ",
	[OPERATION_ATOMIC] = "atomic",	  [OPERATION_ATOMIC_WRITE] = "atomic write",
};

static void abandon_message(struct responder *responder)
{
	responder->operation = OPERATION_RESERVED;
	responder->offset = 0;
}

static void accept_request(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	enum operation operation = opcode_operation(packet->opcode);
	unsigned int traits = opcode_traits(packet->opcode);
	bool answered_by_ack = operation <= OPERATION_WRITE;

	if (traits & IS_FIRST && answered_by_ack)
		qp_count(qp,
			 operation == OPERATION_SEND ? COUNTER_RX_SEND_REQ
						     : COUNTER_RX_WRITE_REQUESTS,
			 1);
	responder->expected_psn =
		(packet->psn + (answered_by_ack ? packet->span : responses_latest(qp)->packets)) &
		PSN_MASK;
	responder->nak_sent = false;
	responder->operation = operation;
	responder->offset += packet->length;
	if (traits & IS_LAST) {
		responder->msn++;
		abandon_message(responder);
	}
	if (qp->type != IBV_QPT_RC)
		return;
	/* A NAK that has not left yet is out of date, and a response stands in for an ACK. */
	if (!answered_by_ack)
		responder->ack_pending = false;
	else if (packet->ack_request || responder->ack_pending)
		responses_acknowledge(qp, AETH_ACK_UNLIMITED, responder->expected_psn - 1);
}

static void count_refusal(struct qp *qp, const struct refusal *refusal)
{
	if (refusal->counter != NAMED_COUNTERS)
		qp_count(qp, refusal->counter, 1);
	if (refusal->counter == COUNTER_RES_EXCEEDS_WQE)
		qp_count(qp, COUNTER_RESP_LOCAL_LENGTH_ERROR, 1);
	if (refusal->syndrome == AETH_NAK_REMOTE_ACCESS)
		qp_count(qp, COUNTER_RESP_REMOTE_ACCESS_ERRORS, 1);
}

/* Tells the program, by the receive that the message had or else by an event. */
static void fail_request(struct qp *qp, const struct packet *packet, const struct refusal *refusal)
{
	bool by_receive = qp->responder.has_receive;

	/* Any sender could stop a UD QP with one long datagram, so that costs only the receive. */
	if (qp->type != IBV_QPT_UD || refusal->status != IBV_WC_LOC_LEN_ERR)
		store_relaxed(&qp->state, IBV_QPS_ERR);
	if (by_receive)
		receive_complete(
			qp,
			&(struct ib_uverbs_wc){ .status = refusal->status, .opcode = IBV_WC_RECV },
			false);
	else if (refusal->syndrome == AETH_NAK_REMOTE_ACCESS)
		qp_raise(qp, IBV_EVENT_QP_ACCESS_ERR);
	else if (refusal->syndrome == AETH_NAK_INVALID_REQUEST)
		qp_raise(qp, IBV_EVENT_QP_REQ_ERR);
	else
		qp_raise(qp, IBV_EVENT_QP_FATAL);
	if (qp->state == IBV_QPS_ERR)
		qp_fail(qp);
}

static void report_refusal(struct qp *qp, const struct packet *packet,
			   const struct refusal *refusal)
{
	char text[CAUSE_SIZE];

	qp_report(qp, refusal->counter, "an incoming %s %s",
		  request_names[opcode_operation(packet->opcode)],
		  refusal->cause ? refusal->cause
				 : memory_describe(qp, &refusal->access, refusal->error, text));
}

static COLD void refuse_request(struct qp *qp, const struct packet *packet,
				const struct refusal *refusal)
{
	bool reliable = qp->type == IBV_QPT_RC, not_ready = refusal->syndrome == AETH_RNR_NAK;
	bool transient = not_ready || refusal->syndrome == AETH_NAK_SEQUENCE;
	bool own_fault = refusal->syndrome == AETH_NAK_REMOTE_OPERATION ||
			 refusal->status == IBV_WC_LOC_LEN_ERR;

	count_refusal(qp, refusal);
	qp->responder.nak_sent = true;
	if (reliable) {
		qp_count(qp, COUNTER_SEND_RNR_ERR, not_ready);
		responses_acknowledge(qp,
				      refusal->syndrome | (not_ready ? qp->attr.min_rnr_timer : 0),
				      packet->psn);
	} else {
		abandon_message(&qp->responder);
	}
	if (transient)
		return;
	report_refusal(qp, packet, refusal);
	/* Unreliable services drop a sender's bad message and go on. */
	if (reliable || own_fault)
		fail_request(qp, packet, refusal);
}

static struct refusal refusal_for(struct qp *qp, const struct packet *packet,
				  struct injected_fault fault)
{
	struct refusal refusal = { .syndrome = fault.syndrome,
				   .counter = NAMED_COUNTERS,
				   .status = IBV_WC_REM_INV_REQ_ERR,
				   .cause = "refused by " INJECTED_FAULT };
	enum operation operation = opcode_operation(packet->opcode);

	if (fault.kind == FAULT_RNR) {
		refusal.syndrome = AETH_RNR_NAK;
		refusal.counter = COUNTER_OUT_OF_BUFFER;
	} else if (fault.kind == FAULT_MEMORY) {
		refusal.syndrome = AETH_NAK_REMOTE_OPERATION;
		refusal.counter = operation == OPERATION_READ ? COUNTER_RES_TX_PCI_ERR
							      : COUNTER_RES_RX_PCI_ERR;
		refusal.status = IBV_WC_LOC_PROT_ERR;
		if (operation == OPERATION_SEND)
			receive_take(qp);
	}
	return refusal;
}

/* Returns whether a fault has dealt with the request. */
static COLD bool offer_to_faults(struct qp *qp, const struct packet *packet,
				 const struct flow *flow)
{
	unsigned int traits = opcode_traits(packet->opcode);
	bool sends = opcode_operation(packet->opcode) == OPERATION_SEND;
	uint32_t kinds = 0;
	struct injected_fault fault;
	struct refusal refusal;

	if (traits & IS_FIRST)
		kinds = FATAL_FAULTS | FAULT_BIT(FAULT_MEMORY) |
			(qp->type == IBV_QPT_RC ? FAULT_BIT(FAULT_NAK) : 0);
	if (traits & (sends ? IS_FIRST : HAS_IMM))
		kinds |= FAULT_BIT(FAULT_RNR);
	if (!kinds || packet->placed)
		return false;
	fault = qp_inject(qp, kinds, DIRECTION_RX, packet->opcode, &flow->sgid);
	if (fault.kind == FAULT_NONE)
		return false;
	if (FAULT_BIT(fault.kind) & FATAL_FAULTS) {
		if (qp->type == IBV_QPT_RC && fault.kind != FAULT_DEVICE_FATAL)
			responses_acknowledge(qp, AETH_NAK_REMOTE_OPERATION, packet->psn);
		qp_strike(qp, fault.kind, true);
	} else {
		refusal = refusal_for(qp, packet, fault);
		refuse_request(qp, packet, &refusal);
	}
	return true;
}

static void on_gap(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, COUNTER_OUT_OF_SEQUENCE, packet->span);
	if (responder->nak_sent)
		return;
	responder->nak_sent = true;
	qp_count(qp, COUNTER_OUT_OF_SEQ_REQUEST, 1);
	if (qp->type == IBV_QPT_RC)
		responses_acknowledge(qp, AETH_NAK_SEQUENCE, responder->expected_psn);
}

static void on_duplicate(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, COUNTER_DUPLICATE_REQUEST, packet->span);
	if (opcode_operation(packet->opcode) >= OPERATION_READ)
		responses_repeat(qp, packet);
	else if (!responder->ack_pending)
		responses_acknowledge(qp, AETH_ACK_UNLIMITED, responder->expected_psn - 1);
}

/* UC gives up a message with a gap in it, and starts afresh at the next first packet. */
static bool resynchronise(struct qp *qp, const struct packet *packet)
{
	bool first = opcode_traits(packet->opcode) & IS_FIRST;

	/* What follows a message that we dropped ourselves is no gap. */
	if (!first || !qp->responder.nak_sent)
		on_gap(qp, packet);
	abandon_message(&qp->responder);
	return first;
}

/* Returns false for a frame whose packets have to find out one by one how far they get. */
static COLD bool refuse_frame(struct qp *qp, const struct packet *frame,
			      const struct refusal *refusal)
{
	struct packet packet;

	/* A lost completion has used up its receive, so that frame cannot be offered again. */
	if (frame->span > 1 && refusal->counter != COUNTER_RES_CMP_ERR)
		return false;
	for (uint32_t i = 0; i + 1 < frame->span; i++) {
		packet_slice(frame, i, &packet);
		accept_request(qp, &packet);
	}
	packet_slice(frame, frame->span - 1, &packet);
	/* A straggler from a UC message that was given up can have just the PSN that we expect. */
	if (qp->type == IBV_QPT_UC && qp->responder.nak_sent &&
	    refusal->counter == COUNTER_RES_OPCODE_ERR)
		on_gap(qp, &packet);
	else
		refuse_request(qp, &packet, refusal);
	return true;
}

bool responder_receive(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	int32_t distance = psn_distance(packet->psn, qp->responder.expected_psn);
	struct refusal refusal;

	if (unlikely(distance && qp->type != IBV_QPT_UD)) {
		if (packet->span > 1 &&
		    (qp->type == IBV_QPT_UC || (distance < 0 && distance + packet->span > 0)))
			return false;
		if (qp->type == IBV_QPT_RC) {
			(distance > 0 ? on_gap : on_duplicate)(qp, packet);
			return true;
		}
		if (!resynchronise(qp, packet))
			return true;
	}
	if (unlikely(load_relaxed(qp->transport->intercepting)) &&
	    offer_to_faults(qp, packet, flow))
		return true;
	if (unlikely(!execute_request(qp, packet, flow, &refusal)))
		return refuse_frame(qp, packet, &refusal);
	accept_request(qp, packet);
	return true;
}
