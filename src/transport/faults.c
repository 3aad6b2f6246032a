#include "transport/faults.h"

#include "fault/blame.h"
#include "fault/parse.h"
#include "transport/failure.h"
#include "transport/responses.h"

#define REFUSED "refused by an injected fault"

static const struct fault_rule *draw_if(struct qp *qp, bool in_turn, uint32_t kinds,
					enum fault_direction direction, uint8_t opcode,
					const union ibv_gid *peer)
{
	struct fault_event event = { .device = qp->path.device,
				     .direction = direction,
				     .class = fault_classify(opcode, qp->qpn),
				     .qpn = qp->qpn,
				     .peer = peer,
				     .out_of_turn = !in_turn };
	const struct fault_rule *rule;
	unsigned int index = 0;
	uint64_t bits;

	if (!qp->receive_queue->shared)
		kinds &= ~SRQ_FAULTS;
	rule = fault_next(qp->transport->rules, &index, kinds, qp->fault_cursor, &event, &bits);
	if (rule && rule->kind == FAULT_DEVICE_FATAL)
		qp->wants |= WANT_DEVICE_FATAL;
	return rule;
}

static const struct fault_rule *draw(struct qp *qp, uint32_t kinds, enum fault_direction direction,
				     uint8_t opcode, const union ibv_gid *peer)
{
	return draw_if(qp, true, kinds, direction, opcode, peer);
}

/* A message that got past the rules and then found no receive comes again, as often as timing has
 * it. */
static const struct fault_rule *draw_for_arrival(struct qp *qp, uint32_t kinds,
						 const struct packet *packet,
						 const union ibv_gid *peer)
{
	struct packet_order *order = qp->service.reliable ? cursor_order(qp->fault_cursor) : NULL;
	bool in_turn = !order || psn_stream_in_turn(&order->messages, packet->psn, false);
	const struct fault_rule *rule =
		draw_if(qp, in_turn, kinds, DIRECTION_RX, packet->opcode, peer);

	if (order && in_turn && !rule)
		psn_stream_record(&order->messages, packet->psn, 1, false);
	return rule;
}

void faults_strike(struct qp *qp, enum fault_kind kind, const struct fault_rule *rule,
		   bool receiving)
{
	static const enum counter counters[] = {
		[FAULT_QP_FATAL] = COUNTER_UNRECOVERABLE_ERR,
		[FAULT_CQ_ERROR] = COUNTER_RES_CMP_ERR,
		[FAULT_CQ_LOAD] = COUNTER_RES_CQ_LOAD_ERR,
		[FAULT_SRQ_ERROR] = COUNTER_RES_SRQ_ERR,
		[FAULT_SRQ_LOAD] = COUNTER_RES_SRQ_LOAD_ERR,
		[FAULT_DEVICE_FATAL] = COUNTER_UNRECOVERABLE_ERR,
	};
	struct cq *cq = receiving ? qp->receive_cq : qp->send_cq;

	if (qp->state == IBV_QPS_ERR)
		return;
	qp_count(qp, counters[kind], 1);
	if (kind == FAULT_DEVICE_FATAL) { /* the device has an event and a message of its own */
		count(qp->port_counters, COUNTER_QP_FAILURES, 1);
		responses_drop(qp);
		qp_fail(qp);
		return;
	}
	qp_report(qp, COUNTER_UNRECOVERABLE_ERR, fault_advice(rule).text, "the injected fault %s",
		  fault_kind_names[kind]);
	if ((kind == FAULT_CQ_ERROR || kind == FAULT_CQ_LOAD) && !exchange(&cq->failed, true))
		qp->transport->observer->event(qp, cq, IBV_EVENT_CQ_ERR);
	if (FAULT_BIT(kind) & SRQ_FAULTS && !exchange(&qp->receive_queue->failed, true))
		qp->transport->observer->event(qp, qp->receive_queue, IBV_EVENT_SRQ_ERR);
	qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
}

void faults_offer_request(struct qp *qp, struct send_wqe *wqe, const union ibv_gid *peer)
{
	const struct fault_rule *rule;

	if (wqe->status != IBV_WC_SUCCESS || wqe->kind.traits & WQE_LOCAL)
		return;
	rule = draw(qp, (FATAL_FAULTS & ~SRQ_FAULTS) | FAULT_BIT(FAULT_MEMORY), DIRECTION_TX,
		    wqe->kind.packet_opcode, peer);
	if (rule && rule->kind == FAULT_MEMORY)
		wqe_refuse(qp, wqe, IBV_WC_LOC_PROT_ERR,
			   &(struct failure){ COUNTER_LOCAL_PROTECTION_ERR, REFUSED,
					      fault_advice(rule).text });
	else if (rule)
		faults_strike(qp, rule->kind, rule, false);
}

static void refuse_by_rule(struct qp *qp, const struct packet *packet,
			   const struct fault_rule *rule)
{
	enum operation operation = opcode_operation(packet->opcode);
	struct fault_advice advice = fault_advice(rule);
	struct refusal refusal = { .syndrome = rule->value,
				   .status = IBV_WC_REM_INV_REQ_ERR,
				   .failure = { NAMED_COUNTERS, REFUSED, advice.text } };

	if (rule->kind == FAULT_RNR) {
		refusal.syndrome = AETH_RNR_NAK;
		refusal.failure.counter = COUNTER_OUT_OF_BUFFER;
	} else if (rule->kind == FAULT_MEMORY) {
		refusal.syndrome = AETH_NAK_REMOTE_OPERATION;
		refusal.failure.counter = operation == OPERATION_READ ? COUNTER_RES_TX_PCI_ERR
								      : COUNTER_RES_RX_PCI_ERR;
		refusal.status = IBV_WC_LOC_PROT_ERR;
		refusal.takes_receive = operation == OPERATION_SEND;
	}
	refusal_apply(qp, packet, &refusal);
}

bool faults_offer_incoming(struct qp *qp, const struct packet *packet, const struct flow *flow)
{
	unsigned int traits = opcode_traits(packet->opcode);
	bool sends = opcode_operation(packet->opcode) == OPERATION_SEND;
	const struct fault_rule *rule;
	uint32_t kinds = 0;

	if (traits & IS_FIRST)
		kinds = FATAL_FAULTS | FAULT_BIT(FAULT_MEMORY) |
			(qp->service.reliable ? FAULT_BIT(FAULT_NAK) : 0);
	if (traits & (sends ? IS_FIRST : HAS_IMM))
		kinds |= FAULT_BIT(FAULT_RNR);
	if (!kinds || packet->placed)
		return false;
	rule = draw_for_arrival(qp, kinds, packet, &flow->sgid);
	if (!rule)
		return false;
	if (FAULT_BIT(rule->kind) & FATAL_FAULTS) {
		if (qp->service.reliable && rule->kind != FAULT_DEVICE_FATAL)
			responses_acknowledge(qp, AETH_NAK_REMOTE_OPERATION, packet->psn);
		faults_strike(qp, rule->kind, rule, true);
	} else {
		refuse_by_rule(qp, packet, rule);
	}
	return true;
}

bool faults_offer_response(struct qp *qp, uint32_t psn)
{
	const struct send_wqe *wqe = wqe_oldest(qp);
	const struct fault_rule *rule;

	if (psn_before(psn + 1, wqe->end_psn))
		return false;
	rule = draw(qp, FAULT_BIT(FAULT_BAD_RESPONSE), DIRECTION_RX, wqe->kind.packet_opcode,
		    &qp->path.flow.dgid);
	if (rule)
		wqe_fail_oldest(qp, IBV_WC_BAD_RESP_ERR,
				&(struct failure){ COUNTER_BAD_RESP_ERR,
						   "whose response was spoilt by an injected fault",
						   fault_advice(rule).text });
	return rule;
}

/* The peer's rules are ours too if it is on this host. */
static const struct fault_rule *find_culprit(const struct qp *qp, enum counter counter)
{
	const struct path *path = &qp->path;
	struct fault_event ours = { .device = path->device,
				    .qpn = qp->qpn,
				    .peer = &path->flow.dgid };
	struct fault_event theirs = { .device = path->owner,
				      .qpn = qp->attr.dest_qp_num,
				      .peer = &path->flow.sgid };
	const struct fault_rule *rule = fault_find_culprit(qp->transport->rules, counter, &ours);

	return rule || !path_is_local(path)
		       ? rule
		       : fault_find_culprit(qp->transport->rules, counter, &theirs);
}

void faults_fail_oldest(struct qp *qp, enum ibv_wc_status status, struct failure failure)
{
	const struct fault_rule *rule =
		qp->transport->rules ? find_culprit(qp, failure.counter) : NULL;
	struct fault_advice advice;

	if (rule) {
		advice = fault_advice(rule);
		failure.advice = advice.text;
	}
	wqe_fail_oldest(qp, status, &failure);
}
