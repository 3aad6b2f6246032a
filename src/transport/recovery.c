/* What an RC requester has in flight: its timers, its share of the window, and going back. */
#include "transport/internal.h"

#define ENDLESS_RNR_RETRIES 7
#define LOSSY_TIME SECOND
#define MIN_PROBE_INTERVAL (100 * MICROSECOND)
#define FIRST_PROBE_INTERVAL (2 * MILLISECOND)
/* A QP whose peer is silent for this long gives its share of the window to the others. */
#define QUIET_TIME (50 * MILLISECOND)
#define MIN_SEND_WINDOW (32 * KIB)
#define WINDOW_REGROWTH 32 /* bytes acknowledged for each byte that the window gets back */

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

static void update_charge(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	uint64_t charge;

	if (!qp->windowed)
		return;
	if (psn_before(requester->charged_from, requester->unacked_psn))
		requester->charged_from = requester->unacked_psn;
	/* However small a packet is, it takes about a kilobyte of a socket's buffer. */
	charge = (requester->next_psn - requester->charged_from) * max_u64(qp->mtu, KIB);
	qp->transport->window.used += charge - requester->charge;
	requester->charge = charge;
}

static void narrow_window(struct transport *transport)
{
	struct send_window *window = &transport->window;
	uint64_t open = window->limit - window->withheld;

	if (transport->now < window->last_cut + QUIET_TIME)
		return;
	window->last_cut = transport->now;
	window->withheld = window->limit - min_u64(max_u64(open / 2, MIN_SEND_WINDOW), open);
}

static void widen_window(struct qp *qp, uint32_t packets)
{
	struct send_window *window = &qp->transport->window;

	window->withheld -=
		min_u64(window->withheld, (uint64_t)packets * qp->mtu / WINDOW_REGROWTH);
}

static bool path_is_lossy(const struct qp *qp)
{
	return qp->transport->now < qp->requester.lossy_until;
}

static void start_probe_timer(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (path_is_lossy(qp))
		requester->probe_deadline = qp->transport->now + requester->probe_interval;
	else
		requester->probe_deadline = qp->windowed ? qp->transport->now + QUIET_TIME : 0;
}

static void reset_probe_interval(struct requester *requester)
{
	requester->probe_interval = requester->round_trip
					    ? 2 * requester->round_trip + MIN_PROBE_INTERVAL
					    : FIRST_PROBE_INTERVAL;
}

void recovery_on_send(struct qp *qp, const struct packet *frame, uint32_t end_psn)
{
	struct requester *requester = &qp->requester;
	uint64_t now = qp->transport->now;

	/* An ACK for a packet sent twice could be for either, so only new ones are timed. */
	if (!requester->sample_start && frame->ack_request &&
	    psn_before(requester->new_psn, end_psn)) {
		requester->sample_start = now;
		requester->sample_psn = requester->next_psn + frame->span;
	}
	requester->next_psn = end_psn;
	if (psn_before(requester->new_psn, end_psn))
		requester->new_psn = end_psn;
	if (!requester->ack_deadline)
		requester->ack_deadline = now + ack_timeout(qp);
	if (!requester->probe_deadline)
		start_probe_timer(qp);
	update_charge(qp);
}

static void sample_round_trip(struct requester *requester, uint64_t now)
{
	uint64_t sample = now - requester->sample_start + 1;

	if (!requester->sample_start || psn_before(requester->unacked_psn, requester->sample_psn))
		return;
	/* One stall of either process must not blunt the probe for long. */
	if (requester->round_trip)
		sample = (3 * requester->round_trip + min_u64(sample, 4 * requester->round_trip)) /
			 4;
	requester->round_trip = sample;
	requester->sample_start = 0;
}

void recovery_on_progress(struct qp *qp, uint32_t unacked_psn)
{
	struct requester *requester = &qp->requester;
	uint64_t now = qp->transport->now;

	congestion_on_ack(&qp->congestion, unacked_psn - requester->unacked_psn);
	widen_window(qp, unacked_psn - requester->unacked_psn);
	requester->unacked_psn = unacked_psn;
	if (psn_before(requester->next_psn, unacked_psn))
		requester->next_psn = unacked_psn;
	if (unlikely(requester->timed_out))
		requester->lossy_until = now + LOSSY_TIME;
	requester->gap_seen = requester->timed_out = false;
	requester->retries_left = qp->attr.retry_cnt;
	requester->rnr_retries_left = qp->attr.rnr_retry;
	sample_round_trip(requester, now);
	reset_probe_interval(requester);
	requester->ack_deadline = requester->probe_deadline = 0;
	if (requester->next_psn != unacked_psn) {
		requester->ack_deadline = now + ack_timeout(qp);
		start_probe_timer(qp);
	}
	update_charge(qp);
	qp->wants_requester |= requester->sending != ring_producer(&qp->send_queue);
}

static void go_back(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->sending = requester->head;
	requester->next_psn = requester->charged_from = requester->unacked_psn;
	requester->rd_atomic_in_flight = 0;
	requester->sample_start = requester->probe_deadline = 0;
	update_charge(qp);
	qp->wants_requester = true;
}

static void retransmit(struct qp *qp)
{
	qp_count(qp, COUNTER_RECOVERABLE_ERRORS, 1);
	congestion_on_loss(&qp->congestion, qp->requester.next_psn - qp->requester.unacked_psn);
	go_back(qp);
}

static void give_up(struct qp *qp, enum ibv_wc_status status, enum counter counter,
		    const char *cause)
{
	wqe_refuse(qp, wqe_at(qp, qp->requester.head), status, counter, cause);
	wqe_retire(qp);
}

static bool spend_retry(struct qp *qp, enum counter counter)
{
	if (!qp->requester.retries_left) {
		give_up(qp, IBV_WC_RETRY_EXC_ERR, COUNTER_MAX_RETRY_EXCEEDED,
			"that was not acknowledged within retry_cnt retries");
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
	qp->requester.lossy_until = qp->transport->now + LOSSY_TIME;
	reset_probe_interval(&qp->requester);
	spend_retry(qp, counter);
}

void recovery_on_rnr(struct qp *qp, uint8_t timer)
{
	struct requester *requester = &qp->requester;

	qp_count(qp, COUNTER_RNR_NAK_RETRY_ERR, 1);
	if (requester->rnr_deadline) /* a duplicate of the NAK that we are waiting out */
		return;
	if (!requester->rnr_retries_left) {
		give_up(qp, IBV_WC_RNR_RETRY_EXC_ERR, COUNTER_RETRY_RNR_EXCEEDED_ERR,
			"that found no receive posted within rnr_retry retries");
		return;
	}
	if (qp->attr.rnr_retry != ENDLESS_RNR_RETRIES)
		requester->rnr_retries_left--;
	/* The peer is alive, so earlier losses no longer count against it. */
	requester->retries_left = qp->attr.retry_cnt;
	requester->ack_deadline = 0;
	requester->rnr_deadline = qp->transport->now + rnr_delay(timer);
	go_back(qp);
}

static void probe(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->probe_deadline = 0;
	if (path_is_lossy(qp)) {
		requester->probe_interval *= 2;
		retransmit(qp);
	} else {
		requester->charged_from = requester->next_psn;
		update_charge(qp);
	}
}

static bool is_due(const struct qp *qp, uint64_t deadline)
{
	return deadline && deadline <= qp->transport->now;
}

bool qp_is_timing_out(const struct qp *qp)
{
	return is_due(qp, qp->requester.ack_deadline);
}

void qp_extend_timeout(struct qp *qp)
{
	qp->requester.ack_deadline = qp->transport->now + ack_timeout(qp);
	qp->requester.retries_left = qp->attr.retry_cnt;
}

void recovery_expire(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	if (is_due(qp, requester->rnr_deadline)) {
		requester->rnr_deadline = 0;
		qp->wants_requester = true;
	}
	if (qp->windowed && is_due(qp, requester->ack_deadline))
		narrow_window(qp->transport);
	if (is_due(qp, requester->ack_deadline))
		requester->timed_out = spend_retry(qp, COUNTER_LOCAL_ACK_TIMEOUT_ERR);
	else if (is_due(qp, requester->probe_deadline))
		probe(qp);
}

void recovery_stop(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->ack_deadline = requester->probe_deadline = requester->rnr_deadline = 0;
	requester->charged_from = requester->next_psn;
	update_charge(qp);
}
