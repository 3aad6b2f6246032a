/* Plays the lane: does what a QP asks for in `wants`, and nothing that it did not ask for. */
#include <assert.h>

#include "support/pair.h"
#include "transport/predicted.h"
#include "transport/recovery.h"
#include "transport/requester.h"
#include "transport/responses.h"

#define QUANTUM 128

static bool take_want(struct end *end, uint32_t want)
{
	bool wanted = end->qp.wants & want;

	end->qp.wants &= ~want;
	return wanted;
}

static uint32_t path_room(const struct end *end)
{
	return end->path_full ? 0 : setup.frame_packets;
}

bool run_quantum(struct end *end)
{
	struct iovec pieces[MAX_SGE];
	struct outgoing out = { .payload = pieces };
	struct qp *qp = &end->qp;
	uint32_t quantum_left = QUANTUM;
	enum requester_limit limit;

	end->requester_blocked = false;
	while (requester_next(qp, &out)) {
		uint32_t room;

		if (!quantum_left)
			return true;
		room = requester_allowance(qp, &limit);
		if (!room || !path_room(end)) {
			end->requester_blocked = room || limit == LIMIT_SHARED;
			return false;
		}
		room = min_u64(min_u64(room, quantum_left), path_room(end));
		if (!requester_build(qp, &out, room, quantum_left))
			continue;
		quantum_left -= out.frame.span;
		requester_commit(qp, &out, network_transmit(end, &out.frame, out.payload));
	}
	return false;
}

static bool may_predict(const struct end *end)
{
	return setup.predicts && end->qp.service.reliable && end->qp.state == IBV_QPS_RTS;
}

static bool send_predicted(struct end *end)
{
	bool may = may_predict(end) && path_room(end) && qp_requests_unsent(&end->qp);
	struct send_wqe *wqe = may ? predicted_request(&end->qp) : NULL;
	struct packet packet;

	if (!wqe || (wqe->opcode != IBV_WR_SEND && wqe->opcode != IBV_WR_RDMA_WRITE) ||
	    !predicted_build(&end->qp, wqe, wqe->opcode, &packet))
		return false;
	packet.ack_request = true; /* a predicted frame implies it */
	if (network_transmit(end, &packet,
			     &(struct iovec){ (void *)packet.payload, packet.length }))
		return false;
	predicted_commit(&end->qp, wqe, wqe->opcode);
	return true;
}

static void pay_predicted_ack(struct end *end)
{
	struct packet ack;

	if (!end->owes_predicted_ack)
		return;
	end->owes_predicted_ack = false;
	predicted_build_ack(&end->qp, &ack);
	if (path_room(end))
		network_transmit(end, &ack, NULL);
	else
		predicted_defer_ack(&end->qp);
}

static void send_requests(struct end *end)
{
	if (!take_want(end, WANT_REQUESTER | WANT_OVERDRAFT) && !end->requester_blocked)
		return;
	while (send_predicted(end))
		end->predictions++;
	while (run_quantum(end))
		;
	if (end->requester_blocked)
		recovery_on_waiting(&end->qp);
}

/* These two return false if the path is full. */
static bool send_responses(struct end *end)
{
	struct iovec piece;
	struct outgoing out = { .payload = &piece };
	uint32_t room;

	while ((room = responses_next(&end->qp))) {
		if (!path_room(end))
			return false;
		if (responses_build(&end->qp, &out, min_u64(room, path_room(end))))
			responses_commit(&end->qp, &out, network_transmit(end, &out.frame, &piece));
	}
	return true;
}

static bool send_notices(struct end *end)
{
	struct packet notice;

	while (responses_notice_due(&end->qp)) {
		if (!path_room(end))
			return false;
		responses_take_notice(&end->qp, &notice);
		network_transmit(end, &notice, NULL);
	}
	return true;
}

static void send_answers(struct end *end)
{
	bool responds = take_want(end, WANT_RESPONDER) || end->responder_blocked;
	bool notices = take_want(end, WANT_NOTICE) || responds;

	end->responder_blocked =
		(responds && !send_responses(end)) || (notices && !send_notices(end));
}

static void update_timer(struct end *end)
{
	if (take_want(end, WANT_TIMER))
		end->timer = min_u64(end->timer, qp_deadline(&end->qp));
	/* Otherwise a timer was started without WANT_TIMER, and a lane would sleep through it. */
	assert(end->timer <= qp_deadline(&end->qp));
}

void read_clock(struct end *end)
{
	end->transport.now = now;
	if (take_want(end, WANT_CLOCK))
		recovery_start_ack_timer(&end->qp);
	update_timer(end);
}

static bool is_predictable(const struct packet *frame)
{
	if (frame->opcode == OP_ACKNOWLEDGE)
		return frame->syndrome == AETH_ACK_UNLIMITED;
	return (frame->opcode == OP_SEND_ONLY || frame->opcode == OP_WRITE_ONLY) &&
	       frame->span == 1 && !frame->solicited;
}

void deliver(struct end *to, const struct packet *frame, const struct flow *flow)
{
	uint32_t wire_size = packet_wire_size(frame, flow);

	if (may_predict(to) && is_predictable(frame) && predicted_accepts(&to->qp, flow) &&
	    predicted_receive(&to->qp, frame, wire_size)) {
		to->predictions++;
		to->owes_predicted_ack |= frame->opcode != OP_ACKNOWLEDGE;
		return;
	}
	pay_predicted_ack(to);
	if (frame->opcode == OP_ACKNOWLEDGE && frame->syndrome & AETH_KIND_MASK)
		read_clock(to); /* an RNR delay counts from now */
	qp_receive(&to->qp, frame, flow, wire_size);
}

void serve(struct end *end)
{
	pay_predicted_ack(end);
	update_timer(end);
	if (end->timer <= now) {
		read_clock(end);
		end->timer = NEVER;
		qp_expire(&end->qp);
	}
	do {
		send_requests(end);
		send_answers(end);
	} while (end->qp.wants & (WANT_REQUESTER | WANT_RESPONDER | WANT_NOTICE));
	update_timer(end);
	end->notifications += take_want(end, WANT_SEND_EVENT) + take_want(end, WANT_RECEIVE_EVENT);
	end->device_failed |= take_want(end, WANT_DEVICE_FATAL);
}
