/* Plays the lane: does what a QP asks for in `wants`, and nothing that it did not ask for. */
#include <assert.h>

#include "support/pair.h"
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

static void send_requests(struct end *end)
{
	if (!take_want(end, WANT_REQUESTER | WANT_OVERDRAFT) && !end->requester_blocked)
		return;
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

void serve(struct end *end)
{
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
