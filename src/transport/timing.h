/*
 * Timing that is hostile but legal: the rules `late` and `unordered`, and an adapter's habit of
 * letting relaxed WRITEs overtake each other. Every promise of verbs still holds: a completion, an
 * ACK, a fence and a later message each come after the bytes that precede them.
 */
#pragma once

#include "transport/held.h"
#include "transport/wqe.h"

static inline bool timing_may_be_hostile(const struct qp *qp)
{
	return unlikely(qp->transport->rules || qp->held ||
			adapter_has(qp->adapter, HABIT_REORDERS_RELAXED_WRITES));
}

/* Once for each request, when it has been prepared. Needs rules. */
void timing_offer_request(struct qp *qp, const struct send_wqe *wqe,
			  const union ibv_gid *peer) COLD;
/* Before the packet is executed. */
void timing_offer_incoming(struct qp *qp, const struct packet *packet, const struct flow *flow);
/* Before the response, which has this PSN, is stored for the oldest request. */
void timing_offer_response(struct qp *qp, const struct packet *packet, uint32_t psn) COLD;

/* The rest need a `held`. This says whether the request that is next must wait. */
bool timing_holds_request(struct qp *qp, const struct send_wqe *wqe) COLD;
/* Whether the ACK for the packet that was just accepted must wait for bytes to land. */
bool timing_holds_ack(struct qp *qp, const struct packet *packet) COLD;
/* Lands all bytes now, and acknowledges them. */
void timing_land(struct qp *qp) COLD;
void timing_expire(struct qp *qp) COLD;
/* The rules have changed. */
void timing_release(struct qp *qp) COLD;
