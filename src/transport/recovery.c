#include "transport/recovery.h"

#include <stdio.h>

#include "transport/budget.h"
#include "transport/faults.h"

#define ENDLESS_RNR_RETRIES 7
#define LOSSY_TIME SECOND
#define MIN_PROBE_INTERVAL (100 * MICROSECOND)
#define FIRST_PROBE_INTERVAL (2 * MILLISECOND)
#define AWAITS_CLOCK (NEVER - 1) /* an ACK timer that recovery_start_ack_timer() will start */

static uint64_t ack_timeout(const struct qp *qp)
{
	return qp->attr.timeout ? 4096ULL << max_u64(qp->attr.timeout, MIN_ACK_TIMEOUT) : NEVER / 2;
}

/* The five-bit code counts in steps that alternate between 3/2 and 4/3; 0 is the longest. */
static uint64_t rnr_delay(uint8_t code)
{
	unsigned int step = code ? code : 32;

	return 10 * MICROSECOND * (step == 1 ? 1 : (2ULL + step % 2) << (step / 2 - 1));
}

static void start_timer(struct qp *qp, uint64_t *deadline, uint64_t duration)
{
	*deadline = qp->transport->now + duration;
	qp->wants |= WANT_TIMER;
}

static void restart_ack_timer(struct qp *qp)
{
	if (qp->transport->now_is_exact) {
		start_timer(qp, &qp->requester.ack_deadline, ack_timeout(qp));
	} else {
		qp->requester.ack_deadline = AWAITS_CLOCK;
		qp->wants |= WANT_CLOCK;
	}
}

void recovery_ensure_ack_timer(struct qp *qp)
{
	if (!qp->requester.ack_deadline)
		restart_ack_timer(qp);
}

void recovery_start_ack_timer(struct qp *qp)
{
	if (qp->requester.ack_deadline == AWAITS_CLOCK)
		start_timer(qp, &qp->requester.ack_deadline, ack_timeout(qp));
}

static bool path_is_lossy(const struct qp *qp)
{
	return qp->transport->now < qp->requester.lossy_until && !qp->never_probes;
}

static void start_probe_timer(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (path_is_lossy(qp))
		start_timer(qp, &requester->probe_deadline, requester->probe_interval);
	else if (qp->on_wire)
		start_timer(qp, &requester->probe_deadline, QUIET_TIME);
}

static void reset_probe_interval(struct requester *requester)
{
	requester->probe_interval = requester->round_trip
					    ? 2 * requester->round_trip + MIN_PROBE_INTERVAL
					    : FIRST_PROBE_INTERVAL;
}

void recovery_on_waiting(struct qp *qp)
{
	if (qp->on_wire && !qp_in_flight(qp) && !qp->requester.probe_deadline)
		start_timer(qp, &qp->requester.probe_deadline, QUIET_TIME);
}

static void time_sending(struct qp *qp, const struct packet *frame, uint32_t end_psn)
{
	struct requester *requester = &qp->requester;

	/* An ACK for a packet sent twice could be for either, so only new ones are timed. */
	if (!requester->sample_start && frame->ack_request &&
	    psn_before(requester->new_psn, end_psn)) {
		requester->sample_start = qp->transport->now;
		requester->sample_psn = requester->next_psn + frame->span;
	}
	if (!qp_in_flight(qp) || !requester->probe_deadline)
		start_probe_timer(qp);
	requester->overdraws = false;
}

void recovery_on_send(struct qp *qp, const struct packet *frame, uint32_t end_psn)
{
	struct requester *requester = &qp->requester;

	if (qp->transport->now_is_exact)
		time_sending(qp, frame, end_psn);
	requester->next_psn = end_psn;
	if (likely(psn_before(requester->new_psn, end_psn)))
		requester->new_psn = end_psn;
	recovery_ensure_ack_timer(qp);
	if (!qp->on_wire)
		return;
	if (requester->timed_out) /* a silent peer's retries take nothing from the other QPs */
		budget_release(qp);
	else
		budget_update_charge(qp);
}

static void sample_round_trip(struct qp *qp, uint32_t in_flight)
{
	struct requester *requester = &qp->requester;
	uint64_t sample = qp->transport->now - requester->sample_start + 1;

	if (!requester->sample_start || psn_before(requester->unacked_psn, requester->sample_psn))
		return;
	/* The peer's queue is growing towards our timeout, and only its senders can shorten it. */
	if (qp->on_wire && sample > ack_timeout(qp) / 4)
		congestion_on_delay(&qp->congestion, in_flight);
	/* One stall of either process must not blunt the probe for long. */
	requester->round_trip =
		requester->round_trip
			? (3 * requester->round_trip + min_u64(sample, 4 * requester->round_trip)) /
				  4
			: sample;
	requester->sample_start = 0;
	reset_probe_interval(requester);
	requester->probe_interval = max_u64(requester->probe_interval, sample);
}

static void time_progress(struct qp *qp, uint32_t acknowledged, uint32_t in_flight)
{
	struct requester *requester = &qp->requester;

	if (unlikely(requester->timed_out))
		requester->lossy_until = qp->transport->now + LOSSY_TIME;
	/* As in Karn's rule, probes that have backed off stay so until a round trip is timed. */
	sample_round_trip(qp, in_flight);
	if (unlikely(!requester->probe_interval))
		reset_probe_interval(requester);
	if (qp_in_flight(qp))
		start_probe_timer(qp);
	if (qp->on_wire) {
		budget_on_ack(qp, acknowledged);
		budget_update_charge(qp);
	}
}

void recovery_on_progress(struct qp *qp, uint32_t unacked_psn)
{
	struct requester *requester = &qp->requester;
	uint32_t acknowledged = unacked_psn - requester->unacked_psn, in_flight = qp_in_flight(qp);

	congestion_on_ack(&qp->congestion, acknowledged, in_flight);
	requester->unacked_psn = unacked_psn;
	requester->ack_deadline = requester->probe_deadline = 0;
	if (acknowledged < in_flight)
		restart_ack_timer(qp);
	else
		requester->next_psn = unacked_psn; /* a late ACK can pass a retransmission */
	if (qp->transport->now_is_exact)
		time_progress(qp, acknowledged, in_flight);
	requester->gap_seen = requester->timed_out = false;
	requester->retries_left = qp->attr.retry_cnt;
	requester->rnr_retries_left = qp->attr.rnr_retry;
	if (requester->sending != ring_producer(&qp->send_queue))
		qp->wants |= WANT_REQUESTER;
}

static void go_back(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->sending = qp->send_queue.consumer;
	requester->next_psn = requester->unacked_psn;
	requester->rd_atomic_in_flight = 0;
	requester->sample_start = requester->probe_deadline = 0;
	budget_release(qp);
	qp->wants |= WANT_REQUESTER;
}

static void retransmit(struct qp *qp)
{
	qp_count(qp, COUNTER_RECOVERABLE_ERRORS, 1);
	congestion_on_loss(&qp->congestion, qp_in_flight(qp), qp->requester.round_trip);
	go_back(qp);
}

static void give_up_retrying(struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	struct failure failure = { COUNTER_MAX_RETRY_EXCEEDED,
				   "that was not acknowledged within retry_cnt retries", NULL };
	char advice[ADVICE_SIZE];

	if (requester->psn_mismatch && requester->unacked_psn == qp->attr.sq_psn) {
		snprintf(
			advice, sizeof(advice),
			"The peer answered that it expects PSN 0x%x, but this QP began at 0x%x. Make sq_psn equal to the peer's rq_psn.",
			requester->peer_psn, qp->attr.sq_psn);
		store_relaxed(&qp->disagreement, DISAGREES_ON_PSN);
		failure.advice = advice;
		wqe_fail_oldest(qp, IBV_WC_RETRY_EXC_ERR, &failure);
		return;
	}
	/* A responder reports a gap only once, so the later retries end in timeouts. */
	if (requester->peer_missed && requester->missed_psn == requester->unacked_psn)
		failure.advice =
			"The peer answered, but the same packet was missing each time. Check the path for loss, and its MTU.";
	faults_fail_oldest(qp, IBV_WC_RETRY_EXC_ERR, failure);
}

static bool spend_retry(struct qp *qp, enum counter counter)
{
	if (!qp->requester.retries_left) {
		give_up_retrying(qp);
		return false;
	}
	qp->requester.retries_left--;
	qp->requester.ack_deadline = 0;
	qp_count(qp, counter, 1);
	retransmit(qp);
	return true;
}

void recovery_on_gap(struct qp *qp, enum counter counter)
{
	qp->requester.peer_missed = true;
	qp->requester.missed_psn = qp->requester.unacked_psn;
	qp->requester.lossy_until = qp->transport->now + LOSSY_TIME;
	reset_probe_interval(&qp->requester);
	spend_retry(qp, counter);
}

void recovery_on_failover(struct qp *qp)
{
	if (!qp->service.reliable || !qp_can_receive(qp))
		return;
	/* The peer may notice later than we do, and lose its ACKs meanwhile; probes cover that. */
	qp->requester.lossy_until = qp->transport->now + LOSSY_TIME;
	reset_probe_interval(&qp->requester);
	if (qp_in_flight(qp))
		retransmit(qp);
}

void recovery_resume(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	/* A rule may have caused either wait. If not, cutting it short costs the QP no retry. */
	if (requester->rnr_deadline) {
		requester->rnr_deadline = 0;
		requester->rnr_retries_left = qp->attr.rnr_retry;
	} else if (requester->timed_out && qp_in_flight(qp) && qp_can_receive(qp)) {
		retransmit(qp);
	}
	qp->transport->budget.withheld = 0;
	congestion_resume(&qp->congestion, qp->on_wire);
	qp->paced_by_path = false;
	qp->wants |= WANT_REQUESTER | WANT_RESPONDER;
}

static void give_up_on_rnr(struct qp *qp, uint8_t timer)
{
	char advice[ADVICE_SIZE];

	snprintf(
		advice, sizeof(advice),
		"The peer posted no receive in time; each of %u retries waited its min_rnr_timer, %g ms. Post receives before the sender starts, or set rnr_retry to 7.",
		qp->attr.rnr_retry, (double)rnr_delay(timer) / MILLISECOND);
	faults_fail_oldest(
		qp, IBV_WC_RNR_RETRY_EXC_ERR,
		(struct failure){ COUNTER_RETRY_RNR_EXCEEDED_ERR,
				  "that found no receive posted within rnr_retry retries",
				  advice });
}

void recovery_on_rnr(struct qp *qp, uint8_t timer)
{
	struct requester *requester = &qp->requester;

	qp_count(qp, COUNTER_RNR_NAK_RETRY_ERR, 1);
	if (requester->rnr_deadline) /* a duplicate of the NAK that we are waiting out */
		return;
	if (!requester->rnr_retries_left) {
		give_up_on_rnr(qp, timer);
		return;
	}
	if (qp->attr.rnr_retry != ENDLESS_RNR_RETRIES)
		requester->rnr_retries_left--;
	/* The peer is alive, so earlier losses no longer count against it. */
	requester->retries_left = qp->attr.retry_cnt;
	requester->ack_deadline = 0;
	start_timer(qp, &requester->rnr_deadline, rnr_delay(timer));
	go_back(qp);
}

static void on_probe_timer(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->probe_deadline = 0;
	if (!qp_in_flight(qp)) { /* it has waited for the budget, perhaps behind dead peers */
		requester->overdraws = true;
		qp->wants |= WANT_OVERDRAFT;
	} else if (path_is_lossy(qp)) {
		requester->probe_interval *= 2;
		retransmit(qp);
	} else if (qp->on_wire) {
		congestion_on_silence(&qp->congestion, qp_in_flight(qp));
		budget_release(qp);
	}
}

static void on_ack_timeout(struct qp *qp)
{
	qp->requester.timed_out = spend_retry(qp, COUNTER_LOCAL_ACK_TIMEOUT_ERR);
	if (!qp->on_wire)
		return;
	budget_on_timeout(qp);
	congestion_on_timeout(&qp->congestion);
	qp->wants |= WANT_OVERDRAFT;
}

static bool is_due(const struct qp *qp, uint64_t deadline)
{
	return deadline && deadline <= qp->transport->now;
}

bool recovery_is_timing_out(const struct qp *qp)
{
	return is_due(qp, qp->requester.ack_deadline);
}

void recovery_extend_timeout(struct qp *qp)
{
	start_timer(qp, &qp->requester.ack_deadline, ack_timeout(qp));
	qp->requester.retries_left = qp->attr.retry_cnt;
}

void recovery_expire(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (is_due(qp, requester->rnr_deadline)) {
		requester->rnr_deadline = 0;
		qp->wants |= WANT_REQUESTER;
	}
	if (is_due(qp, requester->ack_deadline))
		on_ack_timeout(qp);
	else if (is_due(qp, requester->probe_deadline))
		on_probe_timer(qp);
}
