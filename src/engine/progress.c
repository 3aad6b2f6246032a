/* Moves a lane's packets and timers along, and gives its QPs their turns. */
#include "engine/lane.h"

#define TURNS_PER_ROUND 8 /* on one line */
#define WIRE_BATCHES 8	  /* that one round receives, and so one ACK covers */
#define CATCH_UP_ROUNDS 16

static void queue_requester(struct lane *lane, struct qp_object *object)
{
	const struct qp *qp = &object->qp;
	struct line *line;

	if (qp->type == IBV_QPT_UD) {
		list_append(&lane->datagram_senders, &object->requesting);
		return;
	}
	line = &lane->lines[path_is_local(&qp->path) ? qpn_lane(qp->attr.dest_qp_num) : WIRE_LINE];
	if (!list_linked(&line->node)) {
		list_init(&line->qps);
		list_append(&lane->busy_lines, &line->node);
	}
	list_append(&line->qps, &object->requesting);
}

void lane_postpone(struct qp_object *object)
{
	queue_requester(object->lane, object);
	store_relaxed(&object->postponed, true);
	store_relaxed(&object->lane->backlogged, true);
}

void lane_settle(struct qp_object *object)
{
	struct lane *lane = object->lane;
	struct qp *qp = &object->qp;

	if (qp->wants_requester)
		queue_requester(lane, object);
	if (qp->wants_responder)
		list_append(&lane->responders, &object->responding);
	qp->wants_requester = qp->wants_responder = false;
	timer_no_later_than(&lane->timers, &object->timer, qp_deadline(qp));
	store_relaxed(&object->summary->sq_psn, qp->requester.new_psn & PSN_MASK);
	store_relaxed(&object->summary->rq_psn, qp->responder.expected_psn);
	if (unlikely(object->summary->state != qp->state))
		lane_publish_qp(object);
}

/* Adds the packets that the QP sends to `*packets`. */
static enum run_result run_requester(struct qp_object *object, uint32_t *packets)
{
	uint32_t psn = object->qp.requester.next_psn, peer = qpn_lane(object->qp.attr.dest_qp_num);
	enum run_result result;

	/* A doorbell that finds this set goes no further, so clear it before reading the queue. */
	if (object->postponed) {
		store_relaxed(&object->postponed, false);
		full_fence();
	}
	result = qp_run_requester(&object->qp);
	if (psn != object->qp.requester.next_psn && peer < MAX_LANES)
		object->ring_position = object->lane->link.outlets[peer].writer.head;
	*packets += object->qp.requester.next_psn - psn;
	if (result == RUN_IDLE)
		list_remove(&object->requesting);
	if (object->ack_implied)
		direct_acknowledge(object);
	lane_settle(object);
	return result;
}

/*
 * These return whether a QP could go on at once. A QP keeps its turn while the path is full, or
 * many QPs would get a packet each as room comes free, and each packet its own ACK.
 */
static bool run_line(struct line *line)
{
	for (unsigned int turn = 0; turn < TURNS_PER_ROUND; turn++) {
		struct qp_object *object = list_first(&line->qps, struct qp_object, requesting);
		enum run_result result;

		if (!object) {
			list_remove(&line->node);
			return false;
		}
		result = run_requester(object, &line->turn_used);
		if (result != RUN_BLOCKED || line->turn_used >= TURN_PACKETS) {
			line->turn_used = 0;
			if (result != RUN_IDLE)
				list_move_to_end(&line->qps, &object->requesting);
		}
		if (result == RUN_BLOCKED)
			return false;
	}
	return true;
}

static bool run_requesters(struct lane *lane)
{
	uint32_t packets = 0;
	bool more = false;

	list_for_each(line, &lane->busy_lines, struct line, node)
		more |= run_line(line);
	list_for_each(object, &lane->datagram_senders, struct qp_object, requesting)
		more |= run_requester(object, &packets) == RUN_MORE;
	return more;
}

static bool owes_only_an_ack(const struct qp *qp)
{
	return qp->responder.responses_sent == qp->responder.responses_made &&
	       qp->responder.pending_syndrome == AETH_ACK_UNLIMITED && !qp->responder.cnp_pending;
}

static bool run_responders(struct lane *lane, bool defer_acks)
{
	bool more = false;

	list_for_each(object, &lane->responders, struct qp_object, responding) {
		enum run_result result;

		if (defer_acks && owes_only_an_ack(&object->qp)) {
			lane->acks_deferred = true;
			continue;
		}
		result = qp_run_responder(&object->qp);
		if (result == RUN_IDLE)
			list_remove(&object->responding);
		more |= result == RUN_MORE;
		lane_settle(object);
	}
	return more;
}

static bool has_senders(const struct lane *lane)
{
	return !list_empty(&lane->responders) || !list_empty(&lane->busy_lines) ||
	       !list_empty(&lane->datagram_senders);
}

static NOINLINE bool run_senders(struct lane *lane, bool defer_acks)
{
	bool more = false;

	/* When both wait for one full ring, whichever goes first gets it; so they alternate. */
	if (lane->responders_first)
		more = run_responders(lane, defer_acks);
	more |= run_requesters(lane);
	if (!lane->responders_first)
		more |= run_responders(lane, defer_acks);
	lane->responders_first =
		!lane->responders_first && !lane->acks_deferred && !list_empty(&lane->responders);
	return more;
}

static bool transmit(struct lane *lane, bool defer_acks)
{
	bool more;

	lane->acks_deferred = false;
	more = has_senders(lane) && run_senders(lane, defer_acks);
	store_relaxed(&lane->backlogged, has_senders(lane));
	link_flush(&lane->link);
	return more;
}

void lane_transmit(struct lane *lane)
{
	transmit(lane, false);
}

static bool expire_timers(struct lane *lane)
{
	uint64_t now = lane->transport.now;
	bool expired = link_deadline(&lane->link) <= now;
	struct timer *timer;

	if (unlikely(expired))
		link_expire(&lane->link);
	while ((timer = timers_take_due(&lane->timers, now))) {
		struct qp_object *object = container_of(timer, struct qp_object, timer);

		if (qp_is_timing_out(&object->qp) && peer_is_worth_waiting_for(object))
			qp_extend_timeout(&object->qp);
		qp_expire(&object->qp);
		lane_settle(object);
	}
	return expired;
}

static bool has_completion(const struct cq *cq)
{
	return cq && ring_count(&cq->ring);
}

/* On the wire an ACK costs as much as the program's reply, so it follows that in the same send. */
static bool acks_should_wait(const struct lane *lane, const struct cq *polled)
{
	return lane->link.udp.socket >= 0 && lane->attended && has_completion(polled);
}

bool lane_progress(struct lane *lane, const struct cq *polled)
{
	unsigned int received, batches = 0;
	bool worked, arrived;

	if (lane->acks_deferred)
		transmit(lane, false);
	lane->last_batch = received = link_poll_inbox(&lane->link);
	while (batches < WIRE_BATCHES && (!batches || !has_completion(polled)) &&
	       link_poll_wire(&lane->link))
		batches++;
	/* Timers come after packets: an ACK that waited while we did not run is no timeout. */
	worked = expire_timers(lane);
	arrived = received || batches;
	worked |= transmit(lane, arrived && acks_should_wait(lane, polled));
	return worked || arrived;
}

void lane_catch_up(struct lane *lane)
{
	for (int round = 0; round < CATCH_UP_ROUNDS && lane_progress(lane, NULL); round++)
		;
}

uint64_t lane_deadline(const struct lane *lane)
{
	return min_u64(timers_next(&lane->timers), link_deadline(&lane->link));
}
