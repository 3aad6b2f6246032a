/* An RC requester's handling of ACKs, NAKs and responses. */
#include "transport/internal.h"

static struct rxe_send_wqe *oldest(const struct qp *qp)
{
	return wqe_at(qp, qp->requester.head);
}

static bool is_outstanding(const struct qp *qp)
{
	return qp->state != IBV_QPS_ERR && qp->requester.head != qp->requester.prepared;
}

static void on_implied_nak(struct qp *qp)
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

	for (uint32_t i = requester->head; i != requester->prepared && psn_before(reached, end);
	     i = ring_after(&qp->send_queue, i)) {
		if (wqe_flags(wqe_at(qp, i)) & WQE_AWAITS_RESPONSE)
			break;
		reached = wqe_end_psn(wqe_at(qp, i));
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
	wqe_refuse(qp, oldest(qp), status, counter, cause);
	wqe_retire(qp);
}

static COLD void fail_bad_response(struct qp *qp)
{
	fail(qp, IBV_WC_BAD_RESP_ERR, COUNTER_BAD_RESP_ERR,
	     "whose response had the wrong opcode or length");
}

static void on_nak(struct qp *qp, uint8_t syndrome)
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
		fail(qp, IBV_WC_REM_ACCESS_ERR, COUNTER_REQ_REMOTE_ACCESS_ERRORS,
		     "to which the peer refused access");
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
static bool fits_read(const struct qp *qp, const struct rxe_send_wqe *wqe,
		      const struct packet *packet, uint32_t psn)
{
	uint64_t offset = (uint64_t)(psn - wqe->first_psn) * qp->mtu;
	uint32_t end = requester_chunk_end(qp, wqe, psn);
	unsigned int traits = opcode_traits(packet->opcode);

	if (opcode_operation(packet->opcode) != OPERATION_READ_RESPONSE ||
	    (psn == wqe->first_psn && !(traits & IS_FIRST)) ||
	    psn_before(end, psn + packet->span) ||
	    !(traits & IS_LAST) != (psn + packet->span != end))
		return false;
	return packet->length ==
	       min_u64(wqe->dma.length - offset, (uint64_t)packet->span * qp->mtu);
}

static bool fits(const struct qp *qp, const struct rxe_send_wqe *wqe, const struct packet *packet,
		 uint32_t psn)
{
	switch (opcode_operation(wqe_kind(wqe)->opcode)) {
	case OPERATION_READ:
		return fits_read(qp, wqe, packet, psn);
	case OPERATION_ATOMIC:
		return packet->opcode == OP_ATOMIC_ACKNOWLEDGE && !packet->length;
	case OPERATION_ATOMIC_WRITE:
		return packet->opcode == OP_READ_RESPONSE_ONLY && !packet->length;
	default:
		return false;
	}
}

static void on_response(struct qp *qp, const struct packet *packet, uint32_t psn)
{
	struct requester *requester = &qp->requester;
	struct rxe_send_wqe *wqe = oldest(qp);
	struct sge_list list = wqe_sges(qp, wqe);
	bool atomic = packet->opcode == OP_ATOMIC_ACKNOWLEDGE;
	uint32_t end = psn + packet->span;
	struct access access;
	int error;

	error = memory_scatter(qp, &list, (psn - wqe->first_psn) * qp->mtu,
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
	if (wqe->wr.opcode == IBV_WR_RDMA_READ && end == wqe_end_psn(wqe))
		qp_count(qp, COUNTER_RX_READ_RESP, 1);
	recovery_on_progress(qp, end);
	wqe_retire(qp);
}

static bool made_bad_by_fault(struct qp *qp, uint32_t psn)
{
	const struct rxe_send_wqe *wqe = oldest(qp);

	return !psn_before(psn + 1, wqe_end_psn(wqe)) &&
	       qp_inject(qp, FAULT_BIT(FAULT_BAD_RESPONSE), DIRECTION_RX, wqe_kind(wqe)->opcode,
			 &qp->path.flow.dgid)
		       .kind;
}

bool completer_receive(struct qp *qp, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	int32_t distance = psn_distance(packet->psn, requester->unacked_psn);
	uint32_t psn = requester->unacked_psn + distance;

	if (distance < 0 || !is_outstanding(qp) || !psn_before(psn, requester->new_psn))
		return distance >= 0 || distance + packet->span <= 0;
	if (unlikely(load_relaxed(qp->transport->intercepting)) && made_bad_by_fault(qp, psn)) {
		fail(qp, IBV_WC_BAD_RESP_ERR, COUNTER_BAD_RESP_ERR,
		     "whose response was spoilt by " INJECTED_FAULT);
	} else if (packet->opcode != OP_ACKNOWLEDGE) {
		if (!acknowledge(qp, psn))
			return true;
		if (likely(fits(qp, oldest(qp), packet, psn)))
			on_response(qp, packet, psn);
		else if (packet->span > 1)
			return false;
		else
			fail_bad_response(qp);
	} else if (likely((packet->syndrome & AETH_KIND_MASK) == AETH_ACK)) {
		acknowledge(qp, psn + 1);
	} else if (acknowledge(qp, psn)) {
		on_nak(qp, packet->syndrome);
	}
	return true;
}
