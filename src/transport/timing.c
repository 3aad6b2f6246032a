#include "transport/timing.h"

#include "transport/failure.h"
#include "transport/responses.h"

#define END_SIZE 8 /* bytes at either end of a message, where programs look for its arrival */
/* In holds: a peer's reply takes three, so it completes before the request that it answers. */
#define SEND_COMPLETION_HOLDS 4
#define HABIT_HOLD (200 * MICROSECOND)

static const struct fault_rule *draw(struct qp *qp, enum fault_kind kind,
				     enum fault_direction direction, uint8_t opcode,
				     const union ibv_gid *peer, uint64_t *bits)
{
	struct fault_event event = { .device = qp->path.device,
				     .direction = direction,
				     .class = fault_classify(opcode, qp->qpn),
				     .qpn = qp->qpn,
				     .peer = peer };
	const struct fault_rule *rule =
		qp->transport->rules ? fault_next(qp->transport->rules, &(unsigned int){ 0 },
						  FAULT_BIT(kind), qp->fault_cursor, &event, bits)
				     : NULL;

	return rule && held_begin(qp) ? rule : NULL;
}

/* One hold serves all that is posted when it begins, so a deep queue still flows. */
void timing_offer_request(struct qp *qp, const struct send_wqe *wqe, const union ibv_gid *peer)
{
	const struct fault_rule *rule =
		wqe->kind.traits & WQE_LOCAL
			? NULL
			: draw(qp, FAULT_LATE, DIRECTION_TX, wqe->kind.packet_opcode, peer,
			       &(uint64_t){ 0 });
	struct held *held = qp->held;

	if (!rule)
		return;
	held->late_end = qp->requester.prepared;
	held->sides[SEND_SIDE].completion_delay = SEND_COMPLETION_HOLDS * rule->value;
	if (!psn_before(held->waited_end, qp->requester.prepared))
		return;
	held->waited_end = ring_producer(&qp->send_queue);
	held->request_due = qp->transport->now + rule->value;
	qp->wants |= WANT_TIMER;
}

bool timing_holds_request(struct qp *qp, const struct send_wqe *wqe)
{
	if (qp->held->request_due && qp->requester.sending + 1 == qp->requester.prepared)
		return true;
	if (wqe->flags & IBV_SEND_FENCE && qp->held->sides[SEND_SIDE].has_stores)
		timing_land(qp);
	return false;
}

void timing_land(struct qp *qp)
{
	if (qp->held->owes_ack && qp_can_receive(qp))
		responses_acknowledge(qp, AETH_ACK_UNLIMITED, qp->responder.expected_psn - 1);
	held_land(qp);
}

bool timing_holds_ack(struct qp *qp, const struct packet *packet)
{
	struct held *held = qp->held;

	if (!held->stores_due || !held->sides[RECEIVE_SIDE].has_stores)
		return false;
	held->owes_ack |= packet->ack_request;
	/* An earlier ACK may still leave, but a NAK is out of date. */
	qp->responder.ack_pending &= qp->responder.pending_syndrome == AETH_ACK_UNLIMITED;
	return true;
}

/* The region of a WRITE that may overtake others, or NULL. */
static struct key_entry *relaxed_target(const struct qp *qp, const struct packet *packet)
{
	struct key_entry *entry = opcode_operation(packet->opcode) == OPERATION_WRITE
					  ? key_find(qp->transport->keys, packet->rkey)
					  : NULL;

	return entry && entry->kind == KEY_MR && entry->access & IBV_ACCESS_RELAXED_ORDERING ? entry
											     : NULL;
}

static void set_order(struct qp *qp, enum queue_side side, enum landing_order order, uint64_t delay)
{
	qp->held->sides[side].order = order;
	qp->held->sides[side].landing_delay = delay;
}

/* Programs look for a message at its end or at both ends, so each gets its turn. */
static enum landing_order choose_order(const struct packet *first, bool may_be_overtaken,
				       uint64_t bits)
{
	if (may_be_overtaken && (first->length <= END_SIZE || bits & 1))
		return LAND_NOTHING_YET;
	return first->length > 2 * END_SIZE && bits & 2 ? LAND_ENDS_FIRST : LAND_TAIL_FIRST;
}

/* `opcode` is that of the message's request. */
static void begin_message(struct qp *qp, enum queue_side side, const struct packet *first,
			  uint8_t opcode, const union ibv_gid *peer)
{
	struct key_entry *relaxed = relaxed_target(qp, first);
	bool overtakes = relaxed && qp->held && qp->held->relaxed && qp->held->stores_due;
	const struct fault_rule *rule = NULL;
	uint64_t bits = 0;

	if (qp->held) {
		if (!overtakes)
			timing_land(qp);
		set_order(qp, side, LAND_IN_ORDER, 0);
	}
	if (opcode_operation(first->opcode) != OPERATION_ATOMIC_WRITE && first->length &&
	    !first->placed)
		rule = draw(qp, FAULT_UNORDERED, side == SEND_SIDE ? DIRECTION_TX : DIRECTION_RX,
			    opcode, peer, &bits);
	if (rule) {
		set_order(qp, side, choose_order(first, relaxed && !overtakes, bits), rule->value);
	} else if (relaxed && !overtakes && load_relaxed(&relaxed->reorders_left) &&
		   held_begin(qp)) {
		store_relaxed(&relaxed->reorders_left, relaxed->reorders_left - 1);
		set_order(qp, side, LAND_NOTHING_YET, HABIT_HOLD);
	}
	if (qp->held)
		qp->held->relaxed = relaxed;
}

static void withhold(struct qp *qp, enum queue_side side, const struct packet *packet, bool first,
		     bool last)
{
	struct held *held = qp->held;
	enum landing_order order = held->sides[side].order;
	struct span bytes = { (uintptr_t)packet->payload,
			      (uintptr_t)packet->payload + packet->length };

	if (order == LAND_IN_ORDER)
		bytes.end = bytes.start;
	if (first && order == LAND_ENDS_FIRST)
		bytes.start += END_SIZE;
	if (last && order != LAND_NOTHING_YET)
		bytes.end -= min_u64(packet->length, END_SIZE);
	held->withheld = packet->length ? bytes : (struct span){ 0 };
	held->withheld_side = side;
	held->relaxed &= side == RECEIVE_SIDE;
	if (last && !held->stores_due &&
	    (!span_is_empty(held->withheld) || held->sides[side].has_stores)) {
		held->stores_due = qp->transport->now + held->sides[side].landing_delay;
		qp->wants |= WANT_TIMER;
	}
}

static void delay_receive(struct qp *qp, const struct packet *packet, const union ibv_gid *peer)
{
	const struct fault_rule *rule =
		draw(qp, FAULT_LATE, DIRECTION_RX, packet->opcode, peer, &(uint64_t){ 0 });

	if (qp->held)
		qp->held->sides[RECEIVE_SIDE].completion_delay = rule ? rule->value : 0;
}

/* With no rules, a QP that holds nothing can go back to header prediction. */
static void end_if_idle(struct qp *qp)
{
	if (qp->held && !qp->transport->rules && held_is_empty(qp->held))
		held_end(qp);
}

void timing_offer_incoming(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	unsigned int traits = opcode_traits(packet->opcode);

	if (traits & IS_FIRST) {
		end_if_idle(qp);
		begin_message(qp, RECEIVE_SIDE, packet, packet->opcode, &flow->sgid);
	}
	if (opcode_operation(packet->opcode) == OPERATION_SEND ? traits & IS_LAST
							       : traits & HAS_IMM)
		delay_receive(qp, packet, &flow->sgid);
	if (qp->held)
		withhold(qp, RECEIVE_SIDE, packet, traits & IS_FIRST, traits & IS_LAST);
}

void timing_offer_response(struct qp *qp, const struct packet *packet, uint32_t psn)
{
	const struct send_wqe *wqe = wqe_oldest(qp);

	if (psn == wqe->first_psn)
		begin_message(qp, SEND_SIDE, packet, wqe->kind.packet_opcode, &qp->path.flow.dgid);
	if (qp->held)
		withhold(qp, SEND_SIDE, packet, psn == wqe->first_psn,
			 psn + packet->span == wqe->end_psn);
}

static void let_go(struct qp *qp, uint64_t until)
{
	struct held *held = qp->held;

	if (held->request_due && held->request_due <= until) {
		held->request_due = 0;
		qp->wants |= WANT_REQUESTER;
	}
	if (held->stores_due && held->stores_due <= until)
		timing_land(qp);
	if (held_complete(qp, until) || qp->state == IBV_QPS_ERR)
		return;
	qp_report(qp, COUNTER_RES_CMP_ERR, NULL, "a late completion that the CQ could not take");
	qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
}

void timing_expire(struct qp *qp)
{
	let_go(qp, qp->transport->now);
	end_if_idle(qp);
}

void timing_release(struct qp *qp)
{
	let_go(qp, NEVER);
	held_end(qp);
}
