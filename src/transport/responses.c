/*
 * What a responder sends. Responses leave in PSN order, and an ACK or NAK after them: one that
 * overtook a response would tell the requester that the response was lost.
 */
#include "transport/internal.h"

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
				       .rkey = packet->rkey,
				       .length = length,
				       .psn = packet->psn,
				       .packets = packets_for(length, qp->mtu),
				       .msn = responder->msn + 1,
				       .operation = operation };
	response->end = response->packets;
	qp->wants_responder = true;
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
			response->end = first + packets_for(packet->dma_length, qp->mtu);
		response->repeated = true;
		if (psn_before(i, responder->responses_sent))
			responder->responses_sent = i;
		qp->wants_responder = true;
		return;
	}
}

void responses_acknowledge(struct qp *qp, uint8_t syndrome, uint32_t psn)
{
	qp->responder.ack_pending = true;
	qp->responder.pending_syndrome = syndrome;
	qp->responder.pending_psn = psn;
	qp->wants_responder = true;
}

void responses_drop(struct qp *qp)
{
	qp->responder.responses_sent = qp->responder.oldest_response = qp->responder.responses_made;
}

/* The region went away, or its memory did, after the READ was accepted. */
static COLD void abort_read(struct qp *qp, const struct response *response,
			    const struct access *access, int error)
{
	enum counter counter = COUNTER_RES_TX_PCI_ERR;
	bool refused = error == -EACCES;
	char text[CAUSE_SIZE];

	if (refused)
		counter = response->repeated ? COUNTER_RES_INVALID_DUP_RKEY
					     : access_counter(access->verdict, true);
	qp_count(qp, counter, 1);
	qp_count(qp, COUNTER_RESP_REMOTE_ACCESS_ERRORS, refused);
	qp_report(qp, counter, "an incoming READ %s", memory_describe(qp, access, error, text));
	responses_acknowledge(qp, refused ? AETH_NAK_REMOTE_ACCESS : AETH_NAK_REMOTE_OPERATION,
			      response->psn + response->next);
	responses_drop(qp);
	if (qp->state == IBV_QPS_ERR)
		return;
	store_relaxed(&qp->state, IBV_QPS_ERR);
	qp_raise(qp, refused ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_FATAL);
	qp_fail(qp);
}

static void send_response(struct qp *qp, struct response *response, uint32_t span)
{
	uint64_t offset = (uint64_t)response->next * qp->mtu;
	struct packet frame = {
		.opcode = response->operation == OPERATION_ATOMIC
				  ? OP_ATOMIC_ACKNOWLEDGE
				  : opcode_of_part(OP_READ_RESPONSE_ONLY,
						   response->next == response->first,
						   response->next + span == response->end),
		.span = span,
		.dest_qp = qp->attr.dest_qp_num,
		.psn = response->psn + response->next,
		.length = min_u64(response->length - offset, (uint64_t)span * qp->mtu),
		.syndrome = AETH_ACK_UNLIMITED,
		.msn = response->msn,
		.original = response->original,
	};
	struct access access = { .request = { .key = response->rkey,
					      .pd = qp->pd,
					      .access = IBV_ACCESS_REMOTE_READ,
					      .iova = response->va + offset,
					      .length = frame.length } };
	struct iovec payload = { NULL, frame.length };
	int error = frame.length ? memory_resolve(qp, &access, &payload.iov_base) : 0;

	if (likely(!error))
		error = qp_transmit(qp, &qp->path, &frame, &payload);
	if (unlikely(error)) {
		abort_read(qp, response, &access, error);
		return;
	}
	response->next += span;
	response->answered |= response->next == response->end;
}

/* These are small and hold the peer up, so the QP's rate does not delay them. */
static bool send_notice(struct qp *qp, uint8_t opcode, bool *pending)
{
	const struct responder *responder = &qp->responder;
	struct packet packet = { .opcode = opcode,
				 .span = 1,
				 .dest_qp = qp->attr.dest_qp_num,
				 .psn = opcode == OP_CNP ? 0 : responder->pending_psn,
				 .syndrome = responder->pending_syndrome,
				 .msn = responder->msn };

	if (!qp->transport->ops->room(qp, &qp->path, packet.dest_qp))
		return false;
	*pending = false;
	qp_transmit(qp, &qp->path, &packet, NULL);
	if (opcode == OP_CNP)
		qp_count(qp, COUNTER_NP_CNP_PKTS, 1);
	return true;
}

enum run_result qp_run_responder(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	uint32_t budget = TURN_PACKETS;
	enum run_result result;

	if (unlikely(responder->cnp_pending) && !send_notice(qp, OP_CNP, &responder->cnp_pending))
		return RUN_BLOCKED;
	while (responder->responses_sent != responder->responses_made) {
		struct response *response = response_at(qp, responder->responses_sent);
		uint32_t span = min_u64(response->end - response->next, budget), room;

		if (response->next == response->end) {
			responder->responses_sent++;
			continue;
		}
		if (!budget)
			return RUN_MORE;
		room = qp_room(qp, &qp->path, qp->attr.dest_qp_num, &result);
		if (!room)
			return result;
		send_response(qp, response, min_u64(span, room));
		budget -= min_u64(span, room);
	}
	if (responder->ack_pending && !send_notice(qp, OP_ACKNOWLEDGE, &responder->ack_pending))
		return RUN_BLOCKED;
	return RUN_IDLE;
}
