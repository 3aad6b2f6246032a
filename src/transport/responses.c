#include "transport/responses.h"

#include <inttypes.h>

#include "transport/failure.h"
#include "transport/refusal.h"

static struct response *response_at(const struct qp *qp, uint32_t number)
{
	return &qp->responder
			.responses[number & (qp_responses_needed(qp->attr.max_dest_rd_atomic) - 1)];
}

bool responses_full(const struct qp *qp)
{
	const struct responder *responder = &qp->responder;
	uint32_t depth = qp->attr.max_dest_rd_atomic;

	return !depth || (responder->responses_made - responder->oldest_response >= depth &&
			  !response_at(qp, responder->oldest_response)->answered);
}

const struct response *responses_latest(const struct qp *qp)
{
	const struct responder *responder = &qp->responder;

	return responder->responses_made == responder->oldest_response
		       ? NULL
		       : response_at(qp, responder->responses_made - 1);
}

struct response *responses_add(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	struct response *response = response_at(qp, responder->responses_made);
	enum operation operation = opcode_operation(packet->opcode);
	uint32_t length = operation == OPERATION_READ ? packet->dma_length : 0;

	if (responder->responses_made++ - responder->oldest_response ==
		    qp->attr.max_dest_rd_atomic &&
	    responder->responses_sent == responder->oldest_response++)
		responder->responses_sent++;
	*response = (struct response){ .va = packet->va,
				       .pd = qp->pd,
				       .rkey = packet->rkey,
				       .length = length,
				       .psn = packet->psn,
				       .packets = qp_packets_for(qp, length),
				       .msn = responder->msn + 1,
				       .operation = operation };
	response->end = response->packets;
	qp->wants |= WANT_RESPONDER;
	return response;
}

/* A repeated READ may ask for the rest of the original, or for a part of that. */
static bool repeats(const struct qp *qp, const struct response *response,
		    const struct packet *packet, uint32_t first)
{
	uint64_t offset = (uint64_t)first * qp->mtu;

	if (first >= response->packets || response->operation != opcode_operation(packet->opcode))
		return false;
	return response->operation != OPERATION_READ ||
	       (packet->rkey == response->rkey && packet->va == response->va + offset &&
		packet->dma_length <= response->length - offset);
}

void responses_repeat(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	for (uint32_t i = responder->responses_made; i-- != responder->oldest_response;) {
		struct response *response = response_at(qp, i);
		uint32_t first = (packet->psn - response->psn) & PSN_MASK;

		if (!repeats(qp, response, packet, first))
			continue;
		response->first = response->next = first;
		if (response->operation == OPERATION_READ)
			response->end = first + qp_packets_for(qp, packet->dma_length);
		response->repeated = true;
		if (psn_before(i, responder->responses_sent))
			responder->responses_sent = i;
		qp->wants |= WANT_RESPONDER;
		return;
	}
}

void responses_acknowledge(struct qp *qp, uint8_t syndrome, uint32_t psn)
{
	qp->responder.ack_pending = true;
	qp->responder.pending_syndrome = syndrome;
	qp->responder.pending_psn = psn;
	qp->wants |= WANT_NOTICE;
}

void responses_drop(struct qp *qp)
{
	qp->responder.responses_sent = qp->responder.oldest_response = qp->responder.responses_made;
}

/* The region went away, or its memory did, after the READ was accepted. `access` is NULL for the
 * latter. */
static COLD void abort_read(struct qp *qp, const struct response *response,
			    const struct access *access, int error)
{
	enum counter counter = COUNTER_RES_TX_PCI_ERR;
	bool refused = access;
	char text[CAUSE_SIZE];

	if (refused)
		counter = response->repeated ? COUNTER_RES_INVALID_DUP_RKEY
					     : refusal_counter(access->verdict, true);
	qp_count(qp, counter, 1);
	qp_count(qp, COUNTER_RESP_REMOTE_ACCESS_ERRORS, refused);
	qp_report(qp, counter, NULL, "an incoming READ %s (%u bytes at 0x%" PRIx64 ")",
		  memory_describe(qp, access, error, text), response->length, response->va);
	responses_acknowledge(qp, refused ? AETH_NAK_REMOTE_ACCESS : AETH_NAK_REMOTE_OPERATION,
			      response->psn + response->next);
	responses_drop(qp);
	if (qp->state != IBV_QPS_ERR)
		qp_fail_with_event(qp, refused ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_FATAL);
}

uint32_t responses_next(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	for (; responder->responses_sent != responder->responses_made;
	     responder->responses_sent++) {
		const struct response *response = response_at(qp, responder->responses_sent);

		if (response->next != response->end)
			return min_u64(
				response->end - response->next,
				congestion_allowance(&qp->congestion, qp->transport->now, qp->mtu));
	}
	return 0;
}

/* The first piece comes with the length that is wanted. */
static bool map_payload(struct qp *qp, const struct response *response, uint64_t offset,
			struct iovec *pieces)
{
	struct access failed;

	if (unlikely(memory_resolve(qp,
				    (struct key_request){ .key = response->rkey,
							  .pd = response->pd,
							  .access = IBV_ACCESS_REMOTE_READ,
							  .iova = response->va + offset,
							  .length = pieces->iov_len },
				    &pieces->iov_base, &failed))) {
		abort_read(qp, response, &failed, -EACCES);
		return false;
	}
	if (pins_any_displaced() && placement_map(response->rkey, *pieces, pieces, MAX_SGE) < 0) {
		abort_read(qp, response, NULL, -EFAULT);
		return false;
	}
	return true;
}

bool responses_build(struct qp *qp, struct outgoing *out, uint32_t room)
{
	const struct response *response = response_at(qp, qp->responder.responses_sent);
	uint32_t span = min_u64(response->end - response->next, room);
	uint64_t offset = (uint64_t)response->next * qp->mtu;
	struct packet *frame = &out->frame;

	qp_begin_frame(qp, frame, OP_ATOMIC_ACKNOWLEDGE, qp->attr.dest_qp_num,
		       response->psn + response->next);
	if (response->operation != OPERATION_ATOMIC)
		frame->opcode =
			opcode_of_part(OP_READ_RESPONSE_ONLY, response->next == response->first,
				       response->next + span == response->end);
	frame->opcode |= qp->service.opcode_prefix;
	frame->span = span;
	frame->length = min_u64(response->length - offset, (uint64_t)span * qp->mtu);
	frame->syndrome = AETH_ACK_UNLIMITED;
	frame->msn = response->msn;
	frame->original = response->original;
	out->payload[0] = (struct iovec){ NULL, frame->length };
	return !frame->length || map_payload(qp, response, offset, out->payload);
}

void responses_commit(struct qp *qp, const struct outgoing *out, int error)
{
	struct response *response = response_at(qp, qp->responder.responses_sent);

	if (unlikely(error)) {
		abort_read(qp, response, NULL, error);
		return;
	}
	qp_meter(qp, out->frame.length);
	response->next += out->frame.span;
	response->answered |= response->next == response->end;
}

bool responses_notice_due(const struct qp *qp)
{
	const struct responder *responder = &qp->responder;

	return (responder->ack_pending && responder->responses_sent == responder->responses_made) ||
	       unlikely(responder->cnp_pending);
}

bool responses_notice_is_ack(const struct qp *qp)
{
	return qp->responder.pending_syndrome == AETH_ACK_UNLIMITED && !qp->responder.cnp_pending;
}

void responses_take_notice(struct qp *qp, struct packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_begin_frame(qp, packet, qp->service.opcode_prefix | OP_ACKNOWLEDGE, qp->attr.dest_qp_num,
		       responder->pending_psn);
	packet->syndrome = responder->pending_syndrome;
	packet->msn = responder->msn;
	if (unlikely(responder->cnp_pending)) {
		responder->cnp_pending = false;
		packet->opcode = OP_CNP;
		packet->psn = 0;
		qp_count(qp, COUNTER_NP_CNP_PKTS, 1);
	} else {
		responder->ack_pending = false;
	}
}
