#include "progress/doorbell.h"

#include "progress/locking.h"
#include "progress/predicted.h"
#include "progress/progress.h"
#include "progress/settle.h"
#include "progress/transmit.h"
#include "transport/receives.h"
#include "transport/requester.h"

#define DOORBELL_BATCH 32
#define STREAM_DEPTH 64 /* unfinished requests on a lane */

/*
 * Behind a deep pipeline of a program that polls, a request loses nothing by waiting for the next
 * few, or for the next poll. Together they take one send, or one run over the ring's cache lines.
 */
static bool should_batch_doorbell(const struct lane *lane, const struct lane_qp *qp)
{
	return qp_requests_sent(&qp->qp) >= DEEP_PIPELINE &&
	       qp_requests_unsent(&qp->qp) < DOORBELL_BATCH && lane_is_polled(lane) &&
	       qp->qp.state == IBV_QPS_RTS && lane->engine->shortcuts &&
	       !requester_latest_is_awaited(&qp->qp);
}

static COLD int refuse_or_flush(struct lane *lane, struct lane_qp *qp)
{
	int error = requester_doorbell(&qp->qp);

	lane_settle(lane, qp);
	lane_flush_and_unlock(lane);
	if (error)
		log_warn("QP 0x%x cannot send before it is in RTS; connect it first", qp->qp.qpn);
	return error;
}

/* Some programs post many times for each poll, and what arrives for them must not pile up. */
static void send_and_receive(struct lane *lane, const struct lane_qp *qp)
{
	if (lane_is_polled(lane) && unlikely(lane->transport.sends_pending >= STREAM_DEPTH)) {
		if (lane_count_poll(lane) % CLOCK_INTERVAL == 0)
			lane_read_clock(lane);
		lane_progress_out_of_line(lane);
	} else if (!lane_is_polled(lane) && unlikely(qp->streak)) { /* it trades direct copies */
		lane_progress_out_of_line(lane);
	} else {
		lane_flush(lane);
	}
}

static NOINLINE HOT int ring_and_unlock(struct lane *lane, struct lane_qp *qp)
{
	if (should_batch_doorbell(lane, qp)) {
		if (!sender_is_waiting(&qp->requester))
			lane_queue_requester(lane, qp);
		lane_unlock(lane);
		return 0;
	}
	lane_prepare(lane);
	if (unlikely(qp->qp.state != IBV_QPS_RTS))
		return refuse_or_flush(lane, qp);
	if (likely(tx_queue_is_idle(qp->requester.queue)))
		lane_run_requester(lane, qp);
	else
		lane_queue_requester(lane, qp);
	send_and_receive(lane, qp);
	lane_count_use(lane);
	lane_unlock(lane);
	return 0;
}

/* Whether the QP has one request to send, and the lane nothing else to do about it. */
static bool is_lone_request(const struct lane *lane, const struct lane_qp *qp)
{
	return qp_requests_unsent(&qp->qp) == 1 && lane->transport.sends_pending < DEEP_PIPELINE &&
	       !lane->backlogged && (!qp->streak || lane_is_polled(lane)) &&
	       !link_is_stale(&lane->link);
}

int doorbell_ring(struct lane_qp *qp)
{
	struct lane *lane = qp->lane;

	lane_acquire(lane);
	if (unlikely(!is_lone_request(lane, qp) || !lane_send_lone_request(lane, qp)))
		return ring_and_unlock(lane, qp);
	lane_count_use(lane);
	lane_unlock(lane);
	return 0;
}

void doorbell_flush_receives(struct lane_qp *qp)
{
	lane_lock(qp->lane);
	if (qp->qp.state == IBV_QPS_ERR)
		receives_flush(&qp->qp);
	lane_settle(qp->lane, qp);
	lane_flush_and_unlock(qp->lane);
}
