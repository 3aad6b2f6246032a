#include "progress/predicted.h"

#include "link/predicted.h"
#include "progress/settle.h"
#include "progress/transmit.h"
#include "transport/predicted.h"

#define RUN_FRAMES 64 /* from one inlet, before the next has its turn */

void lane_predict_for(struct lane *lane, struct lane_qp *qp)
{
	bool qualifies = qp->qp.service.opcode_prefix == SERVICE_RC && !qp->qp.held &&
			 !lane->transport.now_is_exact &&
			 route_is_predictable(&lane->link, &qp->route);

	qp->predicted_generation = qualifies ? qp->route.generation : 0;
	qp->peer_envelope = 0;
}

static bool is_predictable(const struct lane *lane, const struct lane_qp *qp)
{
	return likely(qp->predicted_generation == link_generation(&lane->link));
}

static bool send_as(struct lane_qp *qp, struct send_wqe *wqe, uint8_t opcode)
{
	struct packet packet;

	if (!predicted_build(&qp->qp, wqe, opcode, &packet) ||
	    !link_send_predicted(&qp->route, &packet, &qp->sent_position))
		return false;
	predicted_commit(&qp->qp, wqe, opcode);
	return true;
}

/* Opcodes are constants in the calls here, so that the compiler makes a copy for each. */
static bool send_request(struct lane *lane, struct lane_qp *qp)
{
	struct send_wqe *wqe = is_predictable(lane, qp) ? predicted_request(&qp->qp) : NULL;

	if (unlikely(!wqe))
		return false;
	if (wqe->opcode == IBV_WR_SEND)
		return send_as(qp, wqe, IBV_WR_SEND);
	return wqe->opcode == IBV_WR_RDMA_WRITE &&
	       !(qp_all_acknowledged(&qp->qp) && direct_is_useful(&lane->link, &qp->route)) &&
	       send_as(qp, wqe, IBV_WR_RDMA_WRITE);
}

bool lane_send_predicted(struct lane *lane, struct lane_qp *qp)
{
	if (!send_request(lane, qp))
		return false;
	link_wake_later(&lane->link, &qp->route);
	return true;
}

bool lane_send_lone_request(struct lane *lane, struct lane_qp *qp)
{
	if (unlikely(!send_request(lane, qp)))
		return false;
	link_wake_now(&qp->route);
	store_relaxed(&qp->summary->sq_psn, qp_send_psn(&qp->qp));
	lane_settle_clock(lane, qp);
	return true;
}

static NOINLINE bool learn_envelope(struct lane_qp *qp, const struct inlet *inlet)
{
	const struct envelope *envelope = inlet_envelope(inlet);

	if (!envelope || envelope->device != qp->qp.path.device || envelope->member ||
	    !predicted_accepts(&qp->qp, &envelope->flow))
		return false;
	qp->peer_envelope = inlet_envelope_id(inlet);
	return true;
}

/* Returns the QP that has taken the frame, or NULL. */
static struct lane_qp *receive_frame(struct lane *lane, struct inlet *inlet, uint8_t opcode)
{
	struct packet packet;
	struct lane_qp *qp;
	uint32_t wire_size;

	if (unlikely(!inlet_read_predicted(inlet, opcode, &packet)))
		return NULL;
	qp = lane_find_qp(lane, packet.dest_qp);
	if (unlikely(!qp || !is_predictable(lane, qp) || !qp_can_receive(&qp->qp)) ||
	    (unlikely(qp->peer_envelope != inlet_envelope_id(inlet)) && !learn_envelope(qp, inlet)))
		return NULL;
	wire_size = route_wire_size(&qp->route, &packet);
	if (unlikely(!predicted_receive(&qp->qp, &packet, wire_size)))
		return NULL;
	qp_count_arrival(&qp->qp, 1, wire_size);
	inlet_pass_predicted(inlet, &qp->route, &packet, wire_size);
	return qp;
}

static struct lane_qp *receive_request(struct lane *lane, struct inlet *inlet, int opcode)
{
	if (opcode == OP_SEND_ONLY)
		return receive_frame(lane, inlet, OP_SEND_ONLY);
	return opcode == OP_WRITE_ONLY ? receive_frame(lane, inlet, OP_WRITE_ONLY) : NULL;
}

/* Returns false if the ring is too full. */
static bool send_ack(struct lane_qp *qp)
{
	struct qp_summary *summary = qp->summary;
	struct packet ack;
	uint64_t position;

	store_relaxed(&summary->rq_psn, qp_receive_psn(&qp->qp));
	predicted_build_ack(&qp->qp, &ack);
	if (unlikely(!link_send_predicted(&qp->route, &ack, &position)))
		return false;
	store_release(&summary->answered_at, position);
	return true;
}

static NOINLINE HOT void acknowledge(struct lane *lane, struct lane_qp *qp)
{
	if (likely(send_ack(qp))) {
		link_wake_later(&lane->link, &qp->route);
		return;
	}
	predicted_defer_ack(&qp->qp);
	lane_settle(lane, qp);
}

/*
 * One ACK covers a QP's requests in a row; `owing` has taken one already, or is NULL. The ACK is
 * sent, or known to be due, before the sender can see that its frames were read.
 */
static bool receive_run(struct lane *lane, struct inlet *inlet, struct lane_qp *owing,
			uint32_t *frames)
{
	uint32_t end = *frames + RUN_FRAMES;
	bool as_predicted = true;
	int opcode;

	for (; *frames < end && (opcode = inlet_opcode(inlet)) >= 0; ++*frames) {
		bool is_ack = opcode == OP_ACKNOWLEDGE;
		struct lane_qp *qp = is_ack ? receive_frame(lane, inlet, OP_ACKNOWLEDGE)
					    : receive_request(lane, inlet, opcode);

		as_predicted = qp;
		if (unlikely(!qp))
			break;
		if (is_ack) {
			lane_settle(lane, qp);
			continue;
		}
		if (owing && owing != qp)
			acknowledge(lane, owing);
		owing = qp;
	}
	if (owing)
		acknowledge(lane, owing);
	inlet_release(&lane->link, inlet);
	return as_predicted;
}

static NOINLINE HOT uint32_t receive_runs(struct lane *lane, struct inlet *inlet,
					  struct lane_qp *owing, uint32_t frames)
{
	for (; inlet; inlet = inbox_find_waiting(&lane->link, inlet), owing = NULL)
		if (!receive_run(lane, inlet, owing, &frames))
			return 0;
	return frames;
}

uint32_t lane_receive_predicted_runs(struct lane *lane, struct inlet *inlet)
{
	return receive_runs(lane, inlet, NULL, 0);
}

static NOINLINE uint32_t receive_rest(struct lane *lane, struct inlet *inlet, struct lane_qp *qp,
				      bool owes)
{
	uint32_t frames;

	lane_settle(lane, qp);
	frames = receive_runs(lane, inlet, owes ? qp : NULL, 1);
	lane_flush(lane);
	return frames;
}

static bool more_waits(struct lane *lane, struct inlet *inlet)
{
	return unlikely(inlet_opcode(inlet) >= 0 || inbox_find_waiting(&lane->link, inlet));
}

uint32_t lane_receive_predicted(struct lane *lane, struct inlet *inlet)
{
	int opcode = inlet_opcode(inlet);
	struct lane_qp *qp;

	if (opcode == OP_ACKNOWLEDGE) {
		qp = receive_frame(lane, inlet, OP_ACKNOWLEDGE);
		if (unlikely(!qp))
			return 0;
		if (unlikely(qp->qp.wants) || more_waits(lane, inlet))
			return receive_rest(lane, inlet, qp, false);
	} else {
		qp = receive_request(lane, inlet, opcode);
		if (unlikely(!qp))
			return 0;
		if (more_waits(lane, inlet) || !send_ack(qp))
			return receive_rest(lane, inlet, qp, true);
		link_wake_now(&qp->route);
	}
	inlet_release(&lane->link, inlet);
	return 1;
}
