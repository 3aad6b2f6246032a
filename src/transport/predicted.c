#include "transport/predicted.h"

#include "base/guard.h"
#include "transport/receives.h"
#include "transport/recovery.h"
#include "transport/responses.h"

struct send_wqe *predicted_request(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	struct send_wqe *wqe = wqe_at(qp, requester->sending);

	if (unlikely(qp->state != IBV_QPS_RTS || requester->sending != requester->prepared ||
		     requester->rnr_deadline || qp_in_flight(qp) >= qp->congestion.window ||
		     wqe->length > qp->mtu || wqe->flags & (IBV_SEND_FENCE | IBV_SEND_SOLICITED)))
		return NULL;
	return wqe;
}

static bool map_entry(const struct qp *qp, const struct ibv_sge *sge, uint32_t pd, uint32_t rights,
		      void **address)
{
	return key_resolve_region(qp->transport->keys,
				  &(struct key_request){ .key = sge->lkey,
							 .pd = pd,
							 .access = rights,
							 .iova = sge->addr,
							 .length = sge->length },
				  address);
}

bool predicted_build(const struct qp *qp, struct send_wqe *wqe, uint8_t opcode,
		     struct packet *packet)
{
	void *payload = wqe->sges;

	if (!(wqe->flags & IBV_SEND_INLINE) &&
	    unlikely(wqe->num_sge != 1 || !map_entry(qp, wqe->sges, qp->pd, 0, &payload)))
		return false;
	qp_begin_frame(qp, packet, opcode == IBV_WR_SEND ? OP_SEND_ONLY : OP_WRITE_ONLY,
		       qp->attr.dest_qp_num, qp->requester.next_psn);
	packet->payload = payload;
	packet->length = packet->dma_length = wqe->length;
	packet->va = wqe->remote.address;
	packet->rkey = wqe->remote.rkey;
	return true;
}

void predicted_commit(struct qp *qp, struct send_wqe *wqe, uint8_t opcode)
{
	struct requester *requester = &qp->requester;

	wqe_admit(qp, wqe, opcode);
	requester->sending++;
	requester->next_psn = requester->new_psn = wqe->end_psn = ++requester->assigned_psn;
	requester->unrequested = 0;
	recovery_ensure_ack_timer(qp);
	qp_count(qp, opcode == IBV_WR_SEND ? COUNTER_TX_SEND_REQ : COUNTER_TX_WRITE_REQ, 1);
}

bool predicted_accepts(const struct qp *qp, const struct flow *flow)
{
	bool owes_event = qp->state == IBV_QPS_RTR && !qp->responder.established;

	return qp_is_connected_to(qp, flow) && !flow_congested(flow) && !owes_event;
}

static bool place_send(struct qp *qp, const struct packet *packet)
{
	const struct receive *receive = &qp->responder.receive;
	void *address;

	if (unlikely(cq_is_armed(qp->receive_cq) || load_relaxed(&qp->receive_queue->failed) ||
		     !receive_take(qp) || receive->num_sge != 1 ||
		     packet->length > receive->capacity ||
		     !map_entry(qp, receive->sges, qp->receive_queue->pd, IBV_ACCESS_LOCAL_WRITE,
				&address) ||
		     guard_copy(address, packet->payload, packet->length) ||
		     !cq_push_quietly(qp->receive_cq,
				      &(struct completion){ .wr_id = receive->wr_id,
							    .byte_len = packet->length,
							    .qpn = qp->qpn,
							    .src_qpn = qp->attr.dest_qp_num,
							    .opcode = IBV_WC_RECV })))
		return false;
	qp->responder.has_receive = false;
	qp_count_two(qp, COUNTER_RDMA_RECVS, 1, COUNTER_RX_SEND_REQ, 1);
	return true;
}

static bool place_write(struct qp *qp, const struct packet *packet)
{
	struct ibv_sge target = { packet->va, packet->length, packet->rkey };
	void *address;

	if (unlikely(!(qp->attr.qp_access_flags & IBV_ACCESS_REMOTE_WRITE) ||
		     packet->dma_length != packet->length ||
		     !map_entry(qp, &target, qp->pd, IBV_ACCESS_REMOTE_WRITE, &address) ||
		     guard_copy(address, packet->payload, packet->length)))
		return false;
	store_relaxed(&qp->transport->memory_written, true);
	qp_count(qp, COUNTER_RX_WRITE_REQUESTS, 1);
	return true;
}

static bool receive_request(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	/* Our ACK may pass neither a notice nor a response. */
	if (unlikely(packet->psn != responder->expected_psn || packet->length > qp->mtu ||
		     responder->operation != OPERATION_RESERVED || responder->ack_pending ||
		     responder->responses_sent != responder->responses_made) ||
	    !(packet->opcode == OP_SEND_ONLY ? place_send(qp, packet) : place_write(qp, packet)))
		return false;
	responder->expected_psn = (packet->psn + 1) & PSN_MASK;
	responder->nak_sent = false;
	responder->msn++;
	return true;
}

static bool receive_ack(struct qp *qp, const struct packet *packet)
{
	struct requester *requester = &qp->requester;
	uint32_t distance = (packet->psn - requester->unacked_psn) & PSN_MASK;

	if (unlikely(distance >= qp_in_flight(qp) || requester->rd_atomic_in_flight))
		return false;
	recovery_on_progress(qp, requester->unacked_psn + distance + 1);
	wqe_retire(qp);
	return true;
}

bool predicted_receive(struct qp *qp, const struct packet *packet, uint32_t wire_size)
{
	if (!(packet->opcode == OP_ACKNOWLEDGE ? receive_ack(qp, packet)
					       : receive_request(qp, packet)))
		return false;
	qp_count_good(qp, 1, wire_size);
	return true;
}

void predicted_build_ack(const struct qp *qp, struct packet *ack)
{
	qp_begin_frame(qp, ack, OP_ACKNOWLEDGE, qp->attr.dest_qp_num,
		       qp->responder.expected_psn - 1);
	ack->syndrome = AETH_ACK_UNLIMITED;
	ack->msn = qp->responder.msn;
}

void predicted_defer_ack(struct qp *qp)
{
	responses_acknowledge(qp, AETH_ACK_UNLIMITED, qp->responder.expected_psn - 1);
}
