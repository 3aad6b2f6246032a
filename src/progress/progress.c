#include "progress/progress.h"

#include "link/inbox.h"
#include "link/peer.h"
#include "link/predicted.h"
#include "link/receive.h"
#include "link/stage.h"
#include "link/udp_receive.h"
#include "progress/deliver.h"
#include "progress/predicted.h"
#include "progress/settle.h"
#include "progress/transmit.h"
#include "transport/recovery.h"

#define WIRE_BATCHES 8 /* that one round receives, and so one ACK covers */
#define MAX_DUPLICATE_BATCHES 1024
#define CATCH_UP_ROUNDS 16

/*
 * One ACK usually covers all the messages of a round. A rule with a probability must meet the same
 * ACKs in each run, so under one, each message gets its own.
 */
static NOINLINE void deliver_and_acknowledge(struct lane *lane, const struct transit *transit)
{
	uint32_t duplicates = lane->transport.duplicates;

	lane_deliver_out_of_line(lane, transit);
	if (lane->link.by_chance && opcode_traits(transit->packet.opcode) & IS_LAST &&
	    lane->transport.duplicates == duplicates)
		lane_answer_at_once(lane, transit->packet.dest_qp);
}

static NOINLINE void deliver_staged(struct lane *lane)
{
	struct transit transit;

	while (link_next_staged(&lane->link, &transit))
		deliver_and_acknowledge(lane, &transit);
}

static void admit(struct lane *lane, struct transit *transit)
{
	if (unlikely(!link_admit(&lane->link, transit)))
		deliver_staged(lane);
	else if (unlikely(lane->link.by_chance))
		deliver_and_acknowledge(lane, transit);
	else
		lane_deliver(lane, transit);
}

static bool has_completion(const struct cq *cq)
{
	return cq && ring_count(&cq->ring);
}

static uint32_t receive_any_frames(struct lane *lane)
{
	struct inbox_pass pass;
	struct transit transit;

	transit.packet.swap_add = transit.packet.compare = 0; /* a short header leaves these out */
	for (inbox_begin(&lane->link, &pass); inbox_next(&lane->link, &pass, &transit);)
		admit(lane, &transit);
	return pass.frames;
}

static bool receive_from_rings(struct lane *lane)
{
	struct inlet *inlet = inbox_find_waiting(&lane->link, NULL);
	bool has_new_senders = inbox_has_new_senders(&lane->link);

	lane->last_pass = 0;
	if (!inlet && !has_new_senders)
		return false;
	if (!has_new_senders && !lane->transport.now_is_exact)
		lane->last_pass = lane_receive_predicted_runs(lane, inlet);
	if (!lane->last_pass)
		lane->last_pass = receive_any_frames(lane);
	return lane->last_pass;
}

/*
 * A receiver that has fallen behind finds its socket full of retries. An ACK for each would cost it
 * more time than the next retries leave, so those batches do not end the round.
 */
static NOINLINE HOT bool receive_from_wire(struct lane *lane, const struct cq *polled)
{
	struct transit transit = { 0 };
	unsigned int batches = 0, most = WIRE_BATCHES;

	while (batches < most && (!batches || !has_completion(polled)) && udp_read(&lane->link)) {
		uint32_t duplicates = lane->transport.duplicates, gaps = lane->transport.gaps;

		while (udp_next(&lane->link, &transit))
			admit(lane, &transit);
		if (unlikely(lane->transport.duplicates != duplicates) &&
		    most < MAX_DUPLICATE_BATCHES)
			most += WIRE_BATCHES;
		batches++;
		if (unlikely(lane->transport.gaps != gaps) && most == WIRE_BATCHES)
			break; /* until the NAK arrives, all that the peer sends is wasted */
	}
	return batches;
}

/* An adapter would have answered by now; a peer on this host may only have had no processor. */
static bool peer_is_worth_waiting_for(struct lane *lane, struct lane_qp *qp)
{
	enum peer_silence silence =
		path_is_local(&qp->qp.path)
			? peer_explain_silence(&lane->link, qp->qp.attr.dest_qp_num,
					       qp->sent_position, &qp->peer_progress)
			: PEER_IS_SILENT;

	return silence == PEER_IS_BUSY ||
	       (silence == PEER_IS_STOPPED && lane->engine->waits_for_stopped);
}

static void expire_qp(struct lane *lane, struct lane_qp *qp)
{
	if (recovery_is_timing_out(&qp->qp) && peer_is_worth_waiting_for(lane, qp))
		recovery_extend_timeout(&qp->qp);
	qp_expire(&qp->qp);
	if (qp->qp.wants & WANT_OVERDRAFT)
		lane_run_requester(lane, qp);
	lane_settle(lane, qp);
}

static NOINLINE bool expire_timers(struct lane *lane)
{
	bool released = link_deadline(&lane->link) <= lane->transport.now;
	struct timer *timer;

	if (released) {
		stage_expire(&lane->link);
		deliver_staged(lane);
	}
	while ((timer = timers_take_due(&lane->timers, lane->transport.now)))
		expire_qp(lane, container_of(timer, struct lane_qp, timer));
	return released;
}

/* On the wire an ACK costs as much as the program's reply, so it follows that in the same send. */
static bool acks_should_wait(const struct lane *lane, const struct cq *polled)
{
	return lane_is_polled(lane) && has_completion(polled) && lane->engine->shortcuts;
}

bool lane_progress(struct lane *lane, const struct cq *polled)
{
	bool worked, defer_acks = false;

	if (unlikely(lane->acks_deferred))
		lane_transmit(lane);
	worked = receive_from_rings(lane);
	if (link_has_socket(&lane->link)) {
		worked |= receive_from_wire(lane, polled);
		defer_acks = worked && acks_should_wait(lane, polled);
	}
	/* Timers come after packets: an ACK that waited while we did not run is no timeout. */
	if (unlikely(lane_deadline(lane) <= lane->transport.now))
		worked |= expire_timers(lane);
	return lane_transmit_round(lane, defer_acks) || worked;
}

NOINLINE HOT bool lane_progress_out_of_line(struct lane *lane)
{
	return lane_progress(lane, NULL);
}

void lane_catch_up(struct lane *lane)
{
	for (int round = 0; round < CATCH_UP_ROUNDS && lane_progress_out_of_line(lane); round++)
		;
}

void lane_hand_to_thread(struct lane *lane)
{
	if (!lane_is_polled(lane))
		return;
	lane_drive(lane, PROGRAM_LEAVES);
	/* What came while we counted as polling woke nobody. */
	if (inbox_waiting(&lane->link))
		lane_progress_out_of_line(lane);
	else
		lane_transmit(lane);
	lane->wakes_thread |= inbox_waiting(&lane->link) || lane->backlogged;
}
