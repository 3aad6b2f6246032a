#include "transport/responder.h"

#include "transport/execute.h"
#include "transport/faults.h"
#include "transport/responses.h"
#include "transport/timing.h"
#include "transport/xrc.h"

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
		responder_end_message(responder);
	}
	if (!qp->service.reliable || (unlikely(qp->held) && timing_holds_ack(qp, packet)))
		return;
	/* A NAK that has not left yet is out of date, and a response stands in for an ACK. */
	if (!answered_by_ack)
		responder->ack_pending = false;
	else if (packet->ack_request || responder->ack_pending)
		responses_acknowledge(qp, AETH_ACK_UNLIMITED, responder->expected_psn - 1);
}

static void on_gap(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, COUNTER_OUT_OF_SEQUENCE, packet->span);
	if (responder->nak_sent)
		return;
	responder->nak_sent = true;
	qp->transport->gaps++;
	qp_count(qp, COUNTER_OUT_OF_SEQ_REQUEST, 1);
	if (qp->service.reliable)
		responses_acknowledge(qp, AETH_NAK_SEQUENCE, responder->expected_psn);
}

static void on_duplicate(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	qp->transport->duplicates++;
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
	responder_end_message(&qp->responder);
	return first;
}

/* Returns false for a frame of several packets, since its first ones may be acceptable. */
static COLD bool refuse_frame(struct qp *qp, const struct packet *frame,
			      const struct refusal *refusal)
{
	struct packet packet;

	/* A lost completion has used up its receive, so that frame cannot be offered again. */
	if (frame->span > 1 && refusal->failure.counter != COUNTER_RES_CMP_ERR)
		return false;
	for (uint32_t i = 0; i + 1 < frame->span; i++) {
		packet_slice(frame, i, &packet);
		accept_request(qp, &packet);
	}
	packet_slice(frame, frame->span - 1, &packet);
	/* A straggler from a UC message that was given up can have just the PSN that we expect. */
	if (!qp->service.reliable && qp->responder.nak_sent &&
	    refusal->failure.counter == COUNTER_RES_OPCODE_ERR)
		on_gap(qp, &packet);
	else
		refusal_apply(qp, &packet, refusal);
	return true;
}

enum sequence_verdict {
	SEQUENCE_EXECUTE,
	SEQUENCE_DONE,
	SEQUENCE_SPLIT, /* the frame's packets differ */
};

static COLD enum sequence_verdict on_unexpected_psn(struct qp *qp, const struct packet *packet)
{
	int32_t distance = psn_distance(packet->psn, qp->responder.expected_psn);

	if (qp->held) /* whatever we answer acknowledges all that came before */
		timing_land(qp);
	if (packet->span > 1 &&
	    (!qp->service.reliable || (distance < 0 && distance + packet->span > 0)))
		return SEQUENCE_SPLIT;
	if (!qp->service.reliable)
		return resynchronise(qp, packet) ? SEQUENCE_EXECUTE : SEQUENCE_DONE;
	if (distance > 0)
		on_gap(qp, packet);
	else
		on_duplicate(qp, packet);
	return SEQUENCE_DONE;
}

bool responder_receive(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	struct refusal refusal;

	if (unlikely(packet->psn != qp->responder.expected_psn) && qp->service.connected) {
		enum sequence_verdict verdict = on_unexpected_psn(qp, packet);

		if (verdict != SEQUENCE_EXECUTE)
			return verdict == SEQUENCE_DONE;
	}
	if (unlikely(qp->service.selects_srq) && !xrc_select_srq(qp, packet, &refusal))
		return refuse_frame(qp, packet, &refusal);
	if (unlikely(qp->transport->rules) && faults_offer_incoming(qp, packet, flow))
		return true;
	if (timing_may_be_hostile(qp))
		timing_offer_incoming(qp, packet, flow);
	if (unlikely(!execute_request(qp, packet, flow, &refusal)))
		return refuse_frame(qp, packet, &refusal);
	accept_request(qp, packet);
	return true;
}
