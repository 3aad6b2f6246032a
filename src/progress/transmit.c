#include "progress/transmit.h"

#include "link/send.h"
#include "progress/deliver.h"
#include "progress/predicted.h"
#include "progress/settle.h"
#include "transport/requester.h"
#include "transport/responses.h"

#define MESSAGE_COST 4 /* of a quantum, at least */
/* A stream is faster through the ring, so only this many unanswered WRITEs in a row go directly. */
#define MAX_STREAK 4
#define STREAK_GAP (20 * MICROSECOND)

static NOINLINE void decide_route(struct lane *lane, struct lane_qp *qp)
{
	route_decide(&lane->link, &qp->route, &qp->qp.path, qp->qp.attr.dest_qp_num, qp->qp.mtu);
	lane_predict_for(lane, qp);
}

static struct route *route_to_peer(struct lane *lane, struct lane_qp *qp)
{
	if (!route_is_current(&lane->link, &qp->route))
		decide_route(lane, qp);
	return &qp->route;
}

static NOINLINE struct route *route_datagram(struct lane *lane, struct lane_qp *qp,
					     struct path *address, uint32_t dest_qpn)
{
	struct path path = *address; /* other lanes use the address handle too */

	/* A UD QP keeps the member that the rotation gave it, whatever address it sends to. */
	if (lane->engine->client->state->devices[path.device].form != FORM_KERNEL_BOND)
		path.affinity = qp->qp.path.affinity;
	route_decide(&lane->link, &qp->route, &path, dest_qpn, qp->qp.mtu);
	return &qp->route;
}

static int send_frame(struct lane *lane, struct lane_qp *qp, const struct outgoing *out)
{
	int error =
		link_send(&lane->link, &qp->route, &out->frame, &(struct gather){ out->payload });

	if (link_intercepting(&lane->link))
		qp_pace(&qp->qp, qp->route.pause_until);
	return error;
}

static bool is_streaming(struct lane_qp *qp)
{
	uint32_t received = qp_messages_received(&qp->qp);
	uint64_t now = clock_now();

	if (received != qp->streak_msn || now - qp->streak_time > STREAK_GAP)
		qp->streak = 0;
	qp->streak_msn = received;
	qp->streak_time = now;
	return ++qp->streak > MAX_STREAK;
}

static NOINLINE bool copy_directly(struct lane *lane, struct lane_qp *qp, struct outgoing out)
{
	struct envelope envelope;
	struct transit ack;

	if (out.frame.span != 1 || !out.frame.length || out.payload->iov_len != out.frame.length ||
	    !direct_is_useful(&lane->link, &qp->route) || is_streaming(qp) ||
	    !direct_write(&lane->link, &qp->route, &qp->direct, &out.frame, out.payload))
		return false;
	requester_commit(&qp->qp, &out, 0);
	direct_receive_ack(&lane->link, &qp->route, out.frame.psn, &envelope, &ack);
	lane_deliver_out_of_line(lane, &ack);
	return true;
}

static void send_request(struct lane *lane, struct lane_qp *qp, struct outgoing *out)
{
	/* With anything else in flight, a direct copy could overtake it. */
	if (out->frame.opcode == OP_WRITE_ONLY && qp_all_acknowledged(&qp->qp) &&
	    copy_directly(lane, qp, *out))
		return;
	requester_commit(&qp->qp, out, send_frame(lane, qp, out));
}

static void spend(uint32_t *quantum_left, uint32_t packets)
{
	*quantum_left -= min_u64(packets, *quantum_left);
}

static NOINLINE HOT enum run_result send_requests(struct lane *lane, struct lane_qp *qp,
						  uint32_t *quantum_left)
{
	struct iovec pieces[MAX_SGE];
	enum requester_limit limit;
	struct outgoing out;

	out.payload = pieces;
	while (requester_next(&qp->qp, &out)) {
		const struct route *route;
		uint32_t room;

		if (unlikely(!*quantum_left))
			return RUN_MORE;
		room = requester_allowance(&qp->qp, &limit);
		if (unlikely(!room))
			return limit == LIMIT_SHARED ? RUN_BLOCKED : RUN_IDLE;
		route = likely(qp->qp.service.connected)
				? route_to_peer(lane, qp)
				: route_datagram(lane, qp, out.path, out.dest_qpn);
		room = min_u64(min_u64(room, *quantum_left), link_room(&lane->link, route));
		if (unlikely(!room))
			return RUN_BLOCKED;
		if (unlikely(!requester_build(&qp->qp, &out, room, *quantum_left)))
			continue;
		spend(quantum_left, opcode_traits(out.frame.opcode) & IS_LAST
					    ? max_u64(out.frame.span, MESSAGE_COST)
					    : out.frame.span);
		send_request(lane, qp, &out);
		qp->sent_position = link_sent_position(&lane->link, route);
	}
	return RUN_IDLE;
}

static enum run_result run_requester(struct lane *lane, struct lane_qp *qp, uint32_t *quantum_left)
{
	enum run_result result = RUN_IDLE;
	uint32_t left = *quantum_left;

	qp->qp.wants &= ~WANT_REQUESTER;
	while (left >= MESSAGE_COST && qp_requests_unsent(&qp->qp) && lane_send_predicted(lane, qp))
		left -= MESSAGE_COST;
	*quantum_left = left;
	if (qp_requests_unsent(&qp->qp))
		result = send_requests(lane, qp, quantum_left);
	store_relaxed(&qp->summary->sq_psn, qp_send_psn(&qp->qp));
	lane_settle(lane, qp);
	return result;
}

void lane_run_requester(struct lane *lane, struct lane_qp *qp)
{
	uint32_t quantum = QUANTUM;

	if (unlikely(run_requester(lane, qp, &quantum) != RUN_IDLE))
		lane_queue_requester(lane, qp);
}

static void note_answered(struct lane *lane, struct lane_qp *qp)
{
	if (likely(!sender_is_waiting(&qp->responder)))
		store_release(&qp->summary->answered_at,
			      link_sent_position(&lane->link, &qp->route));
}

/* Returns false if the way is full. */
static bool send_notices(struct lane *lane, struct lane_qp *qp)
{
	while (responses_notice_due(&qp->qp)) {
		struct route *route = route_to_peer(lane, qp);
		struct packet notice;

		if (unlikely(!link_has_room_for_ack(&lane->link, route)))
			return false;
		responses_take_notice(&qp->qp, &notice);
		link_send(&lane->link, route, &notice, NULL);
	}
	return true;
}

static enum run_result send_responses(struct lane *lane, struct lane_qp *qp, uint32_t *quantum_left)
{
	struct iovec pieces[MAX_SGE];
	struct outgoing out = { .payload = pieces };
	uint32_t room;

	while ((room = responses_next(&qp->qp))) {
		if (!*quantum_left)
			return RUN_MORE;
		room = min_u64(min_u64(room, *quantum_left),
			       link_room(&lane->link, route_to_peer(lane, qp)));
		if (!room)
			return RUN_BLOCKED;
		if (!responses_build(&qp->qp, &out, room))
			continue;
		spend(quantum_left, out.frame.span);
		responses_commit(&qp->qp, &out, send_frame(lane, qp, &out));
	}
	return RUN_IDLE;
}

static enum run_result run_responder(struct lane *lane, struct lane_qp *qp, uint32_t *quantum_left)
{
	enum run_result result = send_responses(lane, qp, quantum_left);

	if (result == RUN_IDLE) /* an ACK may have waited for the responses */
		qp->qp.wants |= WANT_NOTICE;
	lane_settle(lane, qp);
	return result;
}

static NOINLINE HOT enum run_result run_sender(struct sender *sender, uint32_t *quantum_left)
{
	struct lane_qp *qp = sender->responds ? container_of(sender, struct lane_qp, responder)
					      : container_of(sender, struct lane_qp, requester);

	return sender->responds ? run_responder(qp->lane, qp, quantum_left)
				: run_requester(qp->lane, qp, quantum_left);
}

static void send_all_notices(struct lane *lane, bool defer_acks)
{
	list_for_each(qp, &lane->notices, struct lane_qp, noticing) {
		if (defer_acks && responses_notice_is_ack(&qp->qp)) {
			lane->acks_deferred = true;
		} else if (likely(send_notices(lane, qp))) {
			list_remove(&qp->noticing);
			note_answered(lane, qp);
		}
	}
}

void lane_answer_at_once(struct lane *lane, uint32_t qpn)
{
	struct lane_qp *qp = lane_find_qp(lane, qpn);
	uint32_t quantum = QUANTUM;

	if (qp && sender_is_waiting(&qp->responder)) /* an ACK may not overtake a response */
		run_sender(&qp->responder, &quantum);
	send_all_notices(lane, false);
}

static NOINLINE bool run_scheduler(struct lane *lane)
{
	return scheduler_run(&lane->scheduler, run_sender);
}

/* ACKs go last: on the wire, a short packet can only end a batch. A ring keeps room for them. */
bool lane_transmit_round(struct lane *lane, bool defer_acks)
{
	bool more = !scheduler_is_idle(&lane->scheduler) && run_scheduler(lane);

	lane->acks_deferred = false;
	send_all_notices(lane, defer_acks);
	store_relaxed(&lane->backlogged,
		      !scheduler_is_idle(&lane->scheduler) || !list_empty(&lane->notices));
	link_flush(&lane->link);
	return more;
}

void lane_flush(struct lane *lane)
{
	if (unlikely(!scheduler_is_idle(&lane->scheduler) || !list_empty(&lane->notices)))
		lane_transmit(lane);
	else
		link_flush(&lane->link);
}

NOINLINE HOT void lane_transmit(struct lane *lane)
{
	lane_transmit_round(lane, false);
}
