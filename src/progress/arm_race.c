#include "progress/arm_race.h"

#include "progress/locking.h"
#include "progress/progress.h"

#define POLL_INTERVAL (20 * MICROSECOND)

static struct fault_event event_for(const struct qp *qp)
{
	return (struct fault_event){ .device = qp->path.device,
				     .qpn = qp->qpn,
				     .peer = &qp->path.flow.dgid };
}

static bool may_strike(const struct lane *lane, const struct fault_rule *rule, const struct cq *cq)
{
	if (rule->kind != FAULT_ARM_RACE || load_relaxed(&rule->fired) >= rule->count)
		return false;
	list_for_each(each, &lane->qps, struct lane_qp, node) {
		const struct qp *qp = &each->qp;
		struct fault_event event = event_for(qp);

		if (qp_can_receive(qp) && fault_selects(rule, &event) &&
		    ((qp->send_cq == cq && rule->directions & DIRECTION_TX) ||
		     (qp->receive_cq == cq && rule->directions & DIRECTION_RX)))
			return true;
	}
	return false;
}

/* 0 if no rule is for the CQ. */
static uint64_t longest_hold(struct lane_cq *cq)
{
	struct lane *lane;
	uint64_t hold = 0;

	for_each_lane(lane, cq->engine, load_acquire(&cq->lanes)) {
		lane_lock(lane);
		if (lane->transport.rules)
			for_each_fault_rule(rule, lane->transport.rules)
				if (rule->value > hold && may_strike(lane, rule, &cq->cq))
					hold = rule->value;
		lane_flush_and_unlock(lane);
	}
	return hold;
}

/* As if the program had lost its processor on the way into the call. */
static void wait_for_completion(struct lane_cq *cq, uint64_t hold)
{
	const struct state *state = cq->engine->client->state;
	uint32_t cleared = load_relaxed(&state->faults_cleared);
	struct lane *lane;

	for (uint64_t end = clock_now() + hold; !ring_count(&cq->cq.ring) && clock_now() < end &&
						load_relaxed(&state->faults_cleared) == cleared;) {
		clock_sleep(POLL_INTERVAL);
		for_each_lane(lane, cq->engine, load_acquire(&cq->lanes)) {
			lane_lock(lane);
			lane_progress_out_of_line(lane);
			lane_flush_and_unlock(lane);
		}
	}
}

static enum traffic_class class_of(const struct completion *completion)
{
	switch (completion->opcode) {
	case IBV_WC_RDMA_WRITE:
	case IBV_WC_RECV_RDMA_WITH_IMM:
		return TRAFFIC_WRITE;
	case IBV_WC_RDMA_READ:
		return TRAFFIC_READ;
	case IBV_WC_COMP_SWAP:
	case IBV_WC_FETCH_ADD:
		return TRAFFIC_ATOMIC;
	default:
		return TRAFFIC_SEND;
	}
}

static bool rule_fires(struct lane *lane, const struct completion *completion)
{
	struct lane_qp *qp = lane_find_qp(lane, completion->qpn);
	struct fault_event event;

	if (!qp || !lane->transport.rules)
		return false;
	event = event_for(&qp->qp);
	event.direction = completion->opcode & IBV_WC_RECV ? DIRECTION_RX : DIRECTION_TX;
	event.class = class_of(completion);
	return fault_next(lane->transport.rules, &(unsigned int){ 0 }, FAULT_BIT(FAULT_ARM_RACE),
			  qp->qp.fault_cursor, &event, &(uint64_t){ 0 });
}

void arm_race_offer(struct lane_cq *cq)
{
	uint64_t hold = cq->channel && !cq_is_armed(&cq->cq) ? longest_hold(cq) : 0;
	struct completion newest;
	struct lane *lane;

	if (!hold)
		return;
	wait_for_completion(cq, hold);
	if (!cq_find_unannounced(&cq->cq, &newest))
		return;
	for_each_lane(lane, cq->engine, load_acquire(&cq->lanes)) {
		lane_lock(lane);
		if (rule_fires(lane, &newest))
			cq_forget_unannounced(&cq->cq);
		lane_flush_and_unlock(lane);
	}
}
