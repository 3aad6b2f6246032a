#include "progress/settle.h"

#include "base/assert.h"
#include "transport/recovery.h"
#include "transport/timing.h"

void cq_notify(struct lane_cq *cq)
{
	cq_note_armed(cq, false);
	if (cq->channel)
		event_queue_post(cq->channel, &cq->event);
}

void lane_publish(struct lane_qp *qp)
{
	struct qp_summary *summary = qp->summary;
	const struct ibv_qp_attr *attr = &qp->qp.attr;
	const struct path *path = &qp->qp.path;

	fetch_add(&summary->epoch, 1);
	summary->member = path->affinity.member;
	summary->turn = path->affinity.turn;
	summary->mtu = qp->qp.mtu;
	summary->dest_qpn = attr->dest_qp_num;
	summary->first_psn = attr->sq_psn;
	summary->max_rd_atomic = attr->max_rd_atomic;
	summary->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	summary->sgid = path->flow.sgid;
	summary->dgid = path->flow.dgid;
	store_relaxed(&summary->sq_psn, qp_send_psn(&qp->qp));
	store_relaxed(&summary->rq_psn, qp_receive_psn(&qp->qp));
	store_release(&summary->state, qp->qp.state);
	store_release(&summary->access, attr->qp_access_flags);
	qp->direct = (struct direct_memo){ 0 };
}

void lane_bar_direct_copies(struct lane_qp *qp)
{
	store_relaxed(&qp->summary->access, 0);
	direct_revoke(&qp->lane->link, 0, qp->qp.qpn);
}

static void update_timer(struct lane *lane, struct lane_qp *qp)
{
	qp->qp.wants &= ~WANT_TIMER;
	timer_no_later_than(&lane->timers, &qp->timer, qp_deadline(&qp->qp));
}

NOINLINE void lane_queue_requester(struct lane *lane, struct lane_qp *qp)
{
	scheduler_add(&lane->scheduler, &qp->requester);
	store_relaxed(&lane->backlogged, true);
	recovery_on_waiting(&qp->qp);
	if (qp->qp.wants & WANT_TIMER)
		update_timer(lane, qp);
}

static COLD void fail_device(struct lane *lane, struct lane_qp *qp)
{
	struct client *client = lane->engine->client;

	fetch_add(&client->state->devices[qp->qp.path.device].fatal_count, 1);
	client_wake_all(client);
}

static NOINLINE void settle_rare(struct lane *lane, struct lane_qp *qp, uint32_t wants)
{
	if (wants & WANT_REQUESTER)
		lane_queue_requester(lane, qp);
	if (wants & WANT_RESPONDER) {
		store_relaxed(&qp->summary->answered_at, OWES_ANSWER);
		scheduler_add(&lane->scheduler, &qp->responder);
	}
	if (wants & WANT_TIMER)
		update_timer(lane, qp);
	if (wants & WANT_PUBLISH)
		lane_publish(qp);
	if (wants & WANT_REPREDICT)
		qp->route.generation = qp->predicted_generation = 0;
	if (wants & WANT_DEVICE_FATAL)
		fail_device(lane, qp);
	if (wants & WANT_SEND_EVENT)
		cq_notify(lane_cq_of(qp->qp.send_cq));
	if (wants & WANT_RECEIVE_EVENT)
		cq_notify(lane_cq_of(qp->qp.receive_cq));
}

void lane_settle(struct lane *lane, struct lane_qp *qp)
{
	uint32_t wants = qp->qp.wants;

	if (!wants)
		return;
	qp->qp.wants = 0;
	if (wants & WANT_NOTICE) {
		store_relaxed(&qp->summary->answered_at, OWES_ANSWER);
		list_append(&lane->notices, &qp->noticing);
	}
	if (wants & WANT_CLOCK)
		list_append(&lane->unclocked, &qp->unclocked);
	if (wants & ~(WANT_NOTICE | WANT_CLOCK))
		settle_rare(lane, qp, wants);
}

void lane_land(struct lane *lane, struct lane_qp *qp)
{
	if (!qp->qp.held)
		return;
	timing_land(&qp->qp);
	lane_settle(lane, qp);
}

void lane_settle_clock(struct lane *lane, struct lane_qp *qp)
{
	ASSERT(!(qp->qp.wants & ~WANT_CLOCK));
	qp->qp.wants = 0;
	list_append(&lane->unclocked, &qp->unclocked);
}

NOINLINE void lane_read_clock(struct lane *lane)
{
	lane->transport.now = clock_now();
	list_for_each(qp, &lane->unclocked, struct lane_qp, unclocked) {
		list_remove(&qp->unclocked);
		recovery_start_ack_timer(&qp->qp);
		if (qp->qp.wants & WANT_TIMER)
			update_timer(lane, qp);
	}
}
