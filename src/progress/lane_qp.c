#include "progress/lane_qp.h"

#include "base/assert.h"
#include "link/outlet.h"
#include "link/stage.h"
#include "progress/lanes.h"
#include "progress/locking.h"
#include "progress/progress.h"
#include "progress/settle.h"
#include "progress/transmit.h"
#include "transport/faults.h"
#include "transport/qp_state.h"

/* QPs that share a queue share a lane, so that polling it takes one lock. */
static struct lane *preferred_lane(const struct lane_qp_setup *setup)
{
	struct lane *const homes[] = { setup->send_cq ? setup->send_cq->home : NULL,
				       setup->receive_cq ? setup->receive_cq->home : NULL,
				       setup->srq ? setup->srq->home : NULL,
				       setup->home ? *setup->home : NULL };

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++)
		if (homes[i])
			return homes[i];
	return NULL;
}

void lane_attach_cq(struct lane *lane, struct lane_cq *cq)
{
	if (!cq->home)
		store_release(&cq->home, lane);
	fetch_or(&cq->lanes, 1U << lane->index);
	cq_note_armed(cq, cq_is_armed(&cq->cq));
}

/* Numbers go round, so that a packet for a QP that has gone seldom finds another. */
static uint32_t take_qp_number(struct lane *lane, struct lane_qp *qp)
{
	uint32_t index;

	ASSERT(lane->qp_count < LANE_QPS);
	do
		index = lane->record->next_qp_index++ % LANE_QPS;
	while (lane->by_index[index]);
	lane->by_index[index] = qp;
	lane->qp_count++;
	return lane->number << QPN_INDEX_BITS | index;
}

static struct qp_summary *take_summary(struct lane *lane, uint32_t qpn,
				       const struct lane_qp_setup *setup)
{
	struct lane_header *header = lane->header;
	uint32_t slot = lane->free_summary_count ? lane->free_summaries[--lane->free_summary_count]
						 : header->summaries_used;
	struct qp_summary *summary = &header->summaries[slot];

	/* An epoch of zero means none, and a slot's next QP must not repeat its last one's. */
	*summary = (struct qp_summary){ .device = setup->device,
					.type = setup->type,
					.epoch = summary->epoch + 1,
					.pd = setup->pd,
					.srq = setup->srq_handle };
	store_relaxed(&header->summary_of[qpn_index(qpn)], slot);
	store_release(&summary->qpn, qpn);
	store_release(&header->summaries_used, max_u64(header->summaries_used, slot + 1));
	return summary;
}

static void choose_queues(struct lane *lane, struct lane_qp *qp)
{
	struct tx_queue *ring = &lane->ring_queues[qpn_lane(qp->qp.attr.dest_qp_num)];
	bool local = path_is_local(&qp->qp.path);

	scheduler_remove(&qp->requester);
	scheduler_remove(&qp->responder);
	/* On the wire only reliable requests wait for the shared budget. */
	qp->responder.queue = local ? ring : &lane->wire_responses;
	qp->requester.queue =
		!local && qp->qp.service.reliable ? &lane->wire_requests : qp->responder.queue;
	if (!qp->qp.service.connected)
		qp->requester.queue = &qp->own_queue;
	qp->route = (struct route){ .qpn = qp->qp.qpn, .qp_counters = qp->qp.counters };
	qp->predicted_generation = 0;
}

static void join_lane(struct lane *lane, struct lane_qp *qp, const struct lane_qp_setup *setup)
{
	uint32_t qpn = take_qp_number(lane, qp);
	uint32_t stream = fault_stream_next(&lane->engine->fault_streams,
					    lane->engine->client->state, setup->device);

	qp->lane = lane;
	qp->async = setup->async;
	list_init(&qp->listeners);
	qp->summary = take_summary(lane, qpn, setup);
	qp->responder.responds = true;
	qp->qp = (struct qp){
		.transport = &lane->transport,
		.counters = qp->summary->counters,
		.port_counters = link_counters(&lane->link, setup->device),
		.qpn = qpn,
		.pd = setup->pd,
		.service = *service_find(setup->type),
		.mtu = setup->mtu,
		.signals_all = setup->signals_all,
		.send_queue = setup->send_queue,
		.receive_queue = setup->receive_queue ? setup->receive_queue : &lane->no_receives,
		.send_cq = setup->send_cq ? &setup->send_cq->cq : &lane->no_cq.cq,
		.receive_cq = setup->receive_cq ? &setup->receive_cq->cq : &lane->no_cq.cq,
		.xrc_domain = setup->xrc_domain,
		.path = { .device = setup->device, .socket = -1 },
		.fault_cursor = stage_start_cursor(&lane->link, qpn, stream),
		.adapter = &lane->engine->client->state->devices[setup->device].adapter,
		.attr.cap = setup->cap
	};
	congestion_init(&qp->qp.congestion);
	choose_queues(lane, qp);
	list_append(&lane->qps, &qp->node);
}

int lane_qp_create(struct engine *engine, struct lane_qp *qp, const struct lane_qp_setup *setup)
{
	struct lane *lane;
	int error = lanes_choose(engine, preferred_lane(setup), &lane);

	if (error)
		return error;
	if (setup->send_cq) {
		lane_attach_cq(lane, setup->send_cq);
		lane_attach_cq(lane, setup->receive_cq);
	}
	if (setup->home && !*setup->home)
		*setup->home = lane;
	if (setup->srq && !setup->srq->home)
		setup->srq->home = lane;
	lane_lock(lane);
	join_lane(lane, qp, setup);
	lane_follow_qp(lane, qp);
	lane_flush_and_unlock(lane);
	return 0;
}

/*
 * Opens the ring to a peer on this host now, while the daemon that hands it out is known to live.
 * If the peer is in this very process, polling for this QP has to drive the peer's lane too.
 */
static void meet_local_peer(struct lane *lane, struct lane_qp *qp)
{
	const struct engine *engine = lane->engine;
	uint32_t peer = qpn_lane(qp->qp.attr.dest_qp_num);

	outlet_find(&lane->link, peer);
	for (uint32_t i = 0; i < engine->lane_count; i++) {
		if (engine->lanes[i]->number == peer) {
			fetch_or(&lane_cq_of(qp->qp.send_cq)->lanes, 1U << i);
			fetch_or(&lane_cq_of(qp->qp.receive_cq)->lanes, 1U << i);
		}
	}
}

/* Header prediction does without the clock, so the lane's QPs must decide their routes again. */
static void start_pacing(struct lane *lane)
{
	lane->paces = lane->transport.now_is_exact = true;
	lane_read_clock(lane);
	list_for_each(qp, &lane->qps, struct lane_qp, node)
		qp->route.generation = qp->predicted_generation = 0;
}

static void apply_change(struct lane *lane, struct lane_qp *qp, const struct ibv_qp_attr *attr,
			 int mask, struct qp_resources *resources)
{
	struct device *device = &lane->engine->client->state->devices[qp->qp.path.device];
	enum ibv_qp_state state = mask & IBV_QP_STATE ? attr->qp_state : qp->qp.state;

	if (mask & IBV_QP_AV || state == IBV_QPS_RESET) {
		struct path old = qp->qp.path;

		qp->qp.path = resources->path;
		resources->path = old;
	}
	if (resources->responses || state == IBV_QPS_RESET) {
		resources->responses = qp_swap_responses(&qp->qp, resources->responses);
		resources->response_count = qp_responses_needed(qp->qp.attr.max_dest_rd_atomic);
	}
	if (qp->qp.state == IBV_QPS_RESET && state == IBV_QPS_INIT) {
		qp->qp.path.affinity = bond_next_in_rotation(device);
		qp->qp.mtu = mtu_to_bytes(load_relaxed(&device->mtu));
	}
	if (state == IBV_QPS_RESET)
		cursor_forget_order(qp->qp.fault_cursor);
	if (mask & IBV_QP_RATE_LIMIT && attr->rate_limit && !lane->paces)
		start_pacing(lane);
	qp_modify(&qp->qp, attr, mask);
	if (mask & IBV_QP_AV && path_is_local(&qp->qp.path))
		meet_local_peer(lane, qp);
	choose_queues(lane, qp);
	qp->qp.wants |= WANT_REQUESTER | WANT_RESPONDER | WANT_PUBLISH;
	lane_settle(lane, qp);
}

/* The program may have seen part of a message, and its sender must then get the ACK. */
static void catch_up(struct lane *lane, struct lane_qp *qp)
{
	lane_catch_up(lane);
	if (!qp->qp.held)
		return;
	lane_land(lane, qp);
	lane_transmit(lane);
}

int lane_qp_modify(struct lane_qp *qp, const struct ibv_qp_attr *attr, int mask,
		   struct qp_resources *resources, qp_prepare_fn *prepare, void *context)
{
	struct lane *lane = qp->lane;
	const struct device *device = &lane->engine->client->state->devices[qp->summary->device];
	int error;

	lane_bar_direct_copies(qp);
	lane_lock(lane);
	catch_up(lane, qp);
	error = qp_check_modify(&qp->qp, attr, mask, load_relaxed(&device->mtu));
	if (!error && !(error = prepare(qp, attr, mask, resources, context)))
		apply_change(lane, qp, attr, mask, resources);
	else
		lane_publish(qp);
	lane_follow_qp(lane, qp);
	lane_flush_and_unlock(lane);
	return error;
}

void lane_qp_query(struct lane_qp *qp, struct ibv_qp_attr *attr)
{
	lane_lock(qp->lane);
	lane_catch_up(qp->lane);
	qp_query(&qp->qp, attr);
	lane_flush_and_unlock(qp->lane);
}

void lane_qp_set_burst(struct lane_qp *qp, uint32_t bytes)
{
	lane_lock(qp->lane);
	qp->qp.congestion.burst = bytes;
	lane_unlock(qp->lane);
}

void lane_qp_forbid_probes(struct lane_qp *qp, bool forbidden)
{
	lane_lock(qp->lane);
	qp->qp.never_probes = forbidden;
	lane_unlock(qp->lane);
}

void lane_qp_listen(struct lane_qp *qp, struct qp_listener *listener, bool listens)
{
	lane_lock(qp->lane);
	if (listens)
		list_append(&qp->listeners, &listener->node);
	else
		list_remove(&listener->node);
	lane_unlock(qp->lane);
}

void lane_qp_forget_srq(struct lane_qp *qp, const struct lane_srq *srq)
{
	struct lane *lane = qp->lane;

	lane_lock(lane);
	if (qp->qp.receive_queue == &srq->queue)
		xrc_leave_srq(&qp->qp, &lane->no_receives, &lane->no_cq.cq);
	lane_unlock(lane);
}

void lane_qp_offer_rule(struct lane_qp *qp, struct fault_rule *rule)
{
	struct fault_event event = { .device = qp->qp.path.device,
				     .qpn = qp->qp.qpn,
				     .peer = &qp->qp.path.flow.dgid };

	lane_lock(qp->lane);
	if (qp_can_receive(&qp->qp) &&
	    (qp->qp.receive_queue->shared || !(FAULT_BIT(rule->kind) & SRQ_FAULTS)) &&
	    fault_selects(rule, &event) && fault_spend(rule, event.qpn))
		faults_strike(&qp->qp, rule->kind, rule, true);
	lane_settle(qp->lane, qp);
	lane_flush_and_unlock(qp->lane);
}

void lane_qp_fail_with_device(struct lane_qp *qp)
{
	lane_bar_direct_copies(qp);
	lane_lock(qp->lane);
	faults_strike(&qp->qp, FAULT_DEVICE_FATAL, NULL, false);
	lane_settle(qp->lane, qp);
	lane_flush_and_unlock(qp->lane);
}

static void leave_lane(struct lane *lane, struct lane_qp *qp)
{
	scheduler_remove(&qp->requester);
	scheduler_remove(&qp->responder);
	scheduler_drop_queue(&qp->own_queue);
	list_remove(&qp->noticing);
	list_remove(&qp->unclocked);
	list_remove(&qp->node);
	timer_cancel(&lane->timers, &qp->timer);
	lane->by_index[qpn_index(qp->qp.qpn)] = NULL;
	lane->qp_count--;
}

void lane_qp_destroy(struct lane_qp *qp, struct qp_resources *resources)
{
	struct lane *lane = qp->lane;

	lane_bar_direct_copies(qp);
	lane_lock(lane);
	catch_up(lane, qp);
	apply_change(lane, qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE,
		     resources);
	leave_lane(lane, qp);
	lane_flush_and_unlock(lane);
	/* The daemon reads the QP's last counts from its summary. */
	if (load_acquire(&qp->summary->counter_set))
		client_tell(lane->engine->client, CONTROL_UNBIND_COUNTERS, qp->qp.qpn,
			    qp->summary->device);
	store_release(&qp->summary->qpn, 0);
	lane->free_summaries[lane->free_summary_count++] = qp->summary - lane->header->summaries;
	ring_free(&qp->qp.send_queue);
}
