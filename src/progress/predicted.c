#include "progress/predicted.h"

#include "link/predicted.h"
#include "link/send.h"
#include "progress/deliver.h"
#include "progress/settle.h"
#include "transport/predicted.h"

#define RUN_FRAMES 64 /* from one inlet, before the next has its turn */

void lane_predict_for(struct lane *lane, struct lane_qp *qp)
{
	bool qualifies = qp->qp.service.reliable && !lane->transport.now_is_exact &&
			 route_is_predictable(&lane->link, &qp->route);

	qp->predicted_generation = qualifies ? qp->route.generation : 0;
	qp->peer_envelope = 0;
}

static bool is_predictable(const struct lane *lane, const struct lane_qp *qp)
{
	return likely(qp->predicted_generation == link_generation(&lane->link) &&
		      qp->qp.state == IBV_QPS_RTS);
}

static bool send_request(struct lane *lane, struct lane_qp *qp, uint8_t opcode)
{
	struct packet packet;

	if (!predicted_build(&qp->qp, opcode, &packet) ||
	    !link_send_predicted(&lane->link, &qp->route, &packet))
		return false;
	qp->sent_position = link_sent_position(&lane->link, &qp->route);
	predicted_commit(&qp->qp, opcode);
	return true;
}

/* Each call below has a constant opcode, so that the compiler makes a copy for just that one. */
bool lane_send_predicted(struct lane *lane, struct lane_qp *qp)
{
	uint8_t opcode = is_predictable(lane, qp) ? predicted_opcode(&qp->qp) : OP_CNP;

	if (opcode == OP_SEND_ONLY)
		return send_request(lane, qp, OP_SEND_ONLY);
	return opcode == OP_WRITE_ONLY &&
	       !(qp_all_acknowledged(&qp->qp) && direct_is_useful(&lane->link, &qp->route)) &&
	       send_request(lane, qp, OP_WRITE_ONLY);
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

static NOINLINE void settle(struct lane *lane, struct lane_qp *qp)
{
	lane_settle(lane, qp);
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
	if (unlikely(!qp || !is_predictable(lane, qp)) ||
	    (unlikely(qp->peer_envelope != inlet_envelope_id(inlet)) && !learn_envelope(qp, inlet)))
		return NULL;
	wire_size = route_wire_size(&qp->route, &packet);
	if (unlikely(!predicted_receive(&qp->qp, &packet, wire_size)))
		return NULL;
	qp_count_arrival(&qp->qp, 1, wire_size);
	inlet_pass_predicted(inlet, &qp->route, &packet);
	return qp;
}

static NOINLINE void defer_ack(struct lane *lane, struct lane_qp *qp)
{
	predicted_defer_ack(&qp->qp);
	lane_settle(lane, qp);
}

static void acknowledge(struct lane *lane, struct lane_qp *qp)
{
	struct packet ack;

	store_relaxed(&qp->summary->rq_psn, qp_receive_psn(&qp->qp));
	predicted_build_ack(&qp->qp, &ack);
	if (likely(link_send_predicted(&lane->link, &qp->route, &ack)))
		store_release(&qp->summary->answered_at,
			      link_sent_position(&lane->link, &qp->route));
	else
		defer_ack(lane, qp);
}

static NOINLINE HOT void acknowledge_out_of_line(struct lane *lane, struct lane_qp *qp)
{
	acknowledge(lane, qp);
}

/* One ACK covers a QP's requests in a row. It leaves before their sender can see them read. */
static bool receive_run(struct lane *lane, struct inlet *inlet)
{
	struct lane_qp *owing = NULL, *qp = NULL;
	uint8_t opcode = inlet_opcode(inlet);
	uint32_t frames = 0;

	do {
		if (opcode == OP_ACKNOWLEDGE) {
			qp = receive_frame(lane, inlet, OP_ACKNOWLEDGE);
			if (qp && qp->qp.wants)
				settle(lane, qp);
			continue;
		}
		qp = opcode == OP_SEND_ONLY    ? receive_frame(lane, inlet, OP_SEND_ONLY)
		     : opcode == OP_WRITE_ONLY ? receive_frame(lane, inlet, OP_WRITE_ONLY)
					       : NULL;
		if (unlikely(owing && qp && owing != qp))
			acknowledge_out_of_line(lane, owing);
		owing = qp ? qp : owing;
	} while (qp && ++frames < RUN_FRAMES && (opcode = inlet_opcode(inlet)) != OP_CNP);
	if (owing)
		acknowledge(lane, owing);
	inlet_release(&lane->link, inlet);
	lane->last_pass += frames;
	return qp;
}

bool lane_receive_predicted(struct lane *lane, struct inlet *inlet)
{
	for (; inlet; inlet = inbox_find_waiting(&lane->link, inlet))
		if (!receive_run(lane, inlet))
			return false;
	return true;
}
