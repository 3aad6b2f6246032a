#include "transport/completer.h"

#include "transport/faults.h"
#include "transport/known_bugs.h"
#include "transport/recovery.h"
#include "transport/requester.h"
#include "transport/timing.h"

static bool is_outstanding(const struct qp *qp)
{
	return qp->send_queue.consumer != qp->requester.prepared;
}

static COLD void on_implied_nak(struct qp *qp)
{
	if (qp->requester.gap_seen || qp->requester.rnr_deadline)
		return;
	qp->requester.gap_seen = true;
	recovery_on_gap(qp, COUNTER_IMPLIED_NAK_SEQ_ERR);
}

/* How far an ACK of every PSN before `end` carries: it stops at a request that needs a response. */
static uint32_t reach_of_ack(const struct qp *qp, uint32_t end)
{
	const struct requester *requester = &qp->requester;
	uint32_t reached = requester->unacked_psn;

	/* The usual case needs no search: nothing that was sent awaits a response. */
	if (likely(!requester->rd_atomic_in_flight && !psn_before(requester->next_psn, end)))
		return end;
	for (uint32_t i = qp->send_queue.consumer;
	     i != requester->prepared && psn_before(reached, end); i++) {
		if (wqe_at(qp, i)->kind.traits & WQE_AWAITS_RESPONSE)
			break;
		reached = wqe_at(qp, i)->end_psn;
	}
	return psn_before(end, reached) ? end : reached;
}

/*
 * Takes every PSN before `end` as acknowledged. Returns false if that failed the QP, or skipped a
 * response that only the peer can supply.
 */
static bool acknowledge(struct qp *qp, uint32_t end)
{
	while (is_outstanding(qp) && psn_before(qp->requester.unacked_psn, end)) {
		uint32_t reached = reach_of_ack(qp, end);

		if (!psn_before(qp->requester.unacked_psn, reached)) {
			on_implied_nak(qp);
			return false;
		}
		recovery_on_progress(qp, reached);
		wqe_retire(qp);
	}
	return is_outstanding(qp);
}

static COLD void fail(struct qp *qp, enum ibv_wc_status status, enum counter counter,
		      const char *cause)
{
	faults_fail_oldest(qp, status, (struct failure){ counter, cause, NULL });
}

static COLD void fail_bad_response(struct qp *qp)
{
	fail(qp, IBV_WC_BAD_RESP_ERR, COUNTER_BAD_RESP_ERR,
	     "whose response had the wrong opcode or length");
}

static COLD void fail_refused_access(struct qp *qp)
{
	const struct send_wqe *wqe = wqe_oldest(qp);
	struct failure failure = { COUNTER_REQ_REMOTE_ACCESS_ERRORS,
				   "to which the peer refused access", NULL };

	if (wqe->opcode == IBV_WR_RDMA_READ)
		failure.advice = known_bug_in_read(wqe->remote.rkey, wqe->remote.address);
	faults_fail_oldest(qp, IBV_WC_REM_ACCESS_ERR, failure);
}

static COLD void on_nak(struct qp *qp, uint8_t syndrome)
{
	if ((syndrome & AETH_KIND_MASK) == AETH_RNR_NAK) {
		recovery_on_rnr(qp, syndrome & ~AETH_KIND_MASK);
		return;
	}
	switch (syndrome) {
	case AETH_NAK_SEQUENCE:
		recovery_on_gap(qp, COUNTER_PACKET_SEQ_ERR);
		break;
	case AETH_NAK_INVALID_REQUEST:
		fail(qp, IBV_WC_REM_INV_REQ_ERR, COUNTER_REQ_REMOTE_INVALID_REQUEST,
		     "that the peer refused as invalid");
		break;
	case AETH_NAK_REMOTE_ACCESS:
		fail_refused_access(qp);
		break;
	case AETH_NAK_REMOTE_OPERATION:
		fail(qp, IBV_WC_REM_OP_ERR, COUNTER_REMOTE_OP_ERR,
		     "that the peer could not carry out");
		break;
	default:
		fail_bad_response(qp);
	}
}

/* A response may begin anywhere, since we may have asked again from there. It may not end early. */
static bool fits_read(const struct qp *qp, const struct send_wqe *wqe, const struct packet *packet,
		      uint32_t psn)
{
	uint64_t offset = (uint64_t)(psn - wqe->first_psn) * qp->mtu;
	uint32_t end = requester_chunk_end(qp, wqe, psn);
	unsigned int traits = opcode_traits(packet->opcode);

	if (opcode_operation(packet->opcode) != OPERATION_READ_RESPONSE ||
	    (psn == wqe->first_psn && !(traits & IS_FIRST)) ||
	    psn_before(end, psn + packet->span) ||
	    !(traits & IS_LAST) != (psn + packet->span != end))
		return false;
	return packet->length == min_u64(wqe->length - offset, (uint64_t)packet->span * qp->mtu);
}

static bool fits(const struct qp *qp, const struct send_wqe *wqe, const struct packet *packet,
		 uint32_t psn)
{
	switch (opcode_operation(wqe->kind.packet_opcode)) {
	case OPERATION_READ:
		return fits_read(qp, wqe, packet, psn);
	case OPERATION_ATOMIC:
		return opcode_base(packet->opcode) == OP_ATOMIC_ACKNOWLEDGE && !packet->length;
	case OPERATION_ATOMIC_WRITE:
	case OPERATION_FLUSH:
		return opcode_base(packet->opcode) == OP_READ_RESPONSE_ONLY && !packet->length;
	default:
		return false;
	}
}

static void on_response(struct qp *qp, const struct packet *packet, uint32_t psn)
{
	struct requester *requester = &qp->requester;
	struct send_wqe *wqe = wqe_oldest(qp);
	bool atomic = opcode_base(packet->opcode) == OP_ATOMIC_ACKNOWLEDGE;
	uint32_t end = psn + packet->span;
	struct access access;
	int error;

	if (unlikely(qp->transport->rules || qp->held))
		timing_offer_response(qp, packet, psn);
	error = memory_scatter(qp, wqe_sges(qp, wqe), (psn - wqe->first_psn) * qp->mtu,
			       atomic ? (const void *)&packet->original : packet->payload,
			       atomic ? sizeof(packet->original) : packet->length, &access);
	if (unlikely(error)) {
		wqe_refuse_access(qp, wqe, &access, error);
		wqe_retire(qp);
		return;
	}
	/* After going back, a late response can answer a request that we have yet to repeat. */
	if (opcode_traits(packet->opcode) & IS_LAST && psn_before(psn, requester->next_psn) &&
	    requester->rd_atomic_in_flight)
		requester->rd_atomic_in_flight--;
	if (wqe->opcode == IBV_WR_RDMA_READ && end == wqe->end_psn)
		qp_count(qp, COUNTER_RX_READ_RESP, 1);
	recovery_on_progress(qp, end);
	wqe_retire(qp);
}

static NOINLINE bool receive_response(struct qp *qp, const struct packet *packet, uint32_t psn)
{
	if (!acknowledge(qp, psn))
		return true;
	if (likely(fits(qp, wqe_oldest(qp), packet, psn))) {
		on_response(qp, packet, psn);
		return true;
	}
	if (packet->span > 1)
		return false;
	qp_note_if_other_mtu(qp, packet);
	fail_bad_response(qp);
	return true;
}

static COLD void receive_nak(struct qp *qp, const struct packet *packet, uint32_t psn)
{
	if (acknowledge(qp, psn))
		on_nak(qp, packet->syndrome);
}

/* An answer about a PSN that is not in flight is stale, unless the two ends never agreed. */
static COLD void note_stray(struct qp *qp, const struct packet *packet)
{
	bool acknowledges = (packet->syndrome & AETH_KIND_MASK) == AETH_ACK;
	uint32_t expected = (packet->psn + acknowledges) & PSN_MASK;

	if (opcode_base(packet->opcode) != OP_ACKNOWLEDGE || expected == qp->attr.sq_psn)
		return;
	qp->requester.psn_mismatch = true;
	qp->requester.peer_psn = expected;
}

bool completer_receive(struct qp *qp, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	int32_t distance = psn_distance(packet->psn, requester->unacked_psn);
	uint32_t psn = requester->unacked_psn + distance;

	if (unlikely(distance < 0 || !is_outstanding(qp) || !psn_before(psn, requester->new_psn))) {
		note_stray(qp, packet);
		return distance >= 0 || distance + packet->span <= 0;
	}
	if (unlikely(qp->transport->rules) && faults_offer_response(qp, psn))
		return true;
	if (opcode_base(packet->opcode) != OP_ACKNOWLEDGE)
		return receive_response(qp, packet, psn);
	if (likely((packet->syndrome & AETH_KIND_MASK) == AETH_ACK))
		acknowledge(qp, psn + 1);
	else
		receive_nak(qp, packet, psn);
	return true;
}
