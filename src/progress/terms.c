#include "progress/terms.h"

#include "link/outlet.h"
#include "progress/locking.h"

static struct qp_terms terms_of(const struct qp_summary *summary)
{
	struct qp_terms terms = { .state = load_acquire(&summary->state) };

	if (summary->type == IBV_QPT_XRC_RECV && terms.state == IBV_QPS_RTS)
		terms.state = IBV_QPS_RTR; /* it sends no requests */
	terms.qpn = load_relaxed(&summary->qpn);
	terms.mtu = load_relaxed(&summary->mtu);
	terms.sq_psn = load_relaxed(&summary->first_psn);
	terms.rq_psn = load_relaxed(&summary->rq_psn);
	terms.max_rd_atomic = load_relaxed(&summary->max_rd_atomic);
	terms.max_dest_rd_atomic = load_relaxed(&summary->max_dest_rd_atomic);
	return terms;
}

static uint8_t type_of_peer(uint8_t type)
{
	if (type == IBV_QPT_XRC_SEND)
		return IBV_QPT_XRC_RECV;
	return type == IBV_QPT_XRC_RECV ? IBV_QPT_XRC_SEND : type;
}

static bool read_peer(struct lane_qp *qp, struct qp_terms *terms)
{
	uint32_t qpn = qp->qp.attr.dest_qp_num, epoch;
	struct outlet *outlet =
		qpn_lane(qpn) == DAEMON_LANE ? NULL : outlet_find(&qp->lane->link, qpn_lane(qpn));
	const struct qp_summary *peer = outlet ? lane_find_summary(outlet->header, qpn) : NULL;

	if (!peer)
		return false;
	full_fence(); /* of two that connect at once, one sees the other */
	epoch = load_acquire(&peer->epoch);
	*terms = terms_of(peer);
	if ((terms->state != IBV_QPS_RTR && terms->state != IBV_QPS_RTS) ||
	    peer->type != type_of_peer(qp->summary->type) || peer->dest_qpn != qp->qp.qpn ||
	    !gid_equal(&peer->sgid, &qp->qp.path.flow.dgid))
		return false;
	full_fence();
	return terms->qpn == qpn && load_relaxed(&peer->epoch) == epoch;
}

bool terms_of_pair(struct lane_qp *qp, struct qp_terms *own, struct qp_terms *peer)
{
	bool connected;

	lane_lock(qp->lane);
	connected = qp->qp.service.connected && qp_can_receive(&qp->qp) &&
		    path_is_local(&qp->qp.path) && read_peer(qp, peer);
	*own = terms_of(qp->summary);
	own->rq_psn = qp->qp.attr.rq_psn;
	lane_unlock(qp->lane);
	return connected;
}
