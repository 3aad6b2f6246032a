#include "check/pairs.h"

#include "base/text.h"
#include "check/report.h"
#include "progress/terms.h"

static void report(struct qp_watch *watch, const char *how)
{
	const struct qp *qp = qp_transport(watch->qp);

	watch->blamed_pair = true;
	check_report(CHECK_PAIR_MISMATCH, &watch->qp->object,
		     BLAME({ "connected", watch->connected }),
		     "QP 0x%x and its peer, 0x%x at %s, disagree.%s", qp->qpn, qp->attr.dest_qp_num,
		     gid_format(&qp->path.flow.dgid).text, how);
}

/* Compares what one QP sends with what the other takes. A QP has no sq_psn until it is in RTS. */
static void compare_direction(const struct qp_terms *sender, const struct qp_terms *receiver,
			      char *how, size_t size)
{
	if (sender->state != IBV_QPS_RTS)
		return;
	if (sender->sq_psn != receiver->rq_psn)
		text_append(how, size, " QP 0x%x has sq_psn 0x%x, but QP 0x%x has rq_psn 0x%x.",
			    sender->qpn, sender->sq_psn, receiver->qpn, receiver->rq_psn);
	if (sender->max_rd_atomic > receiver->max_dest_rd_atomic)
		text_append(how, size,
			    " QP 0x%x has max_rd_atomic %u, but QP 0x%x has max_dest_rd_atomic %u.",
			    sender->qpn, sender->max_rd_atomic, receiver->qpn,
			    receiver->max_dest_rd_atomic);
}

void pairs_compare(struct qp_watch *watch)
{
	struct qp_terms own, peer;
	char how[320] = "";

	if (!check_is_on(CHECK_PAIR_MISMATCH) || watch->blamed_pair ||
	    !terms_of_pair(&watch->qp->qp, &own, &peer))
		return;
	if (own.mtu != peer.mtu)
		text_append(how, sizeof(how), " Its path MTU is %u, and the peer's %u.", own.mtu,
			    peer.mtu);
	if (qp_transport(watch->qp)->service.reliable) {
		compare_direction(&own, &peer, how, sizeof(how));
		/* A QP that was reset may have rejoined its peer's stream in the middle. */
		if (!watch->was_reset)
			compare_direction(&peer, &own, how, sizeof(how));
	}
	if (*how)
		report(watch, how);
}

void pairs_check_symptoms(struct qp_watch *watch)
{
	static const char *const symptoms[] = {
		[DISAGREES_ON_MTU] = " The peer's packets have the lengths of another path MTU.",
		[DISAGREES_ON_PSN] = " The peer's rq_psn is not this QP's sq_psn.",
		[DISAGREES_ON_DEPTH] =
			" The peer had more READs and atomics in flight than this QP's max_dest_rd_atomic.",
	};
	enum disagreement disagreement = qp_disagreement(qp_transport(watch->qp));

	if (disagreement && !watch->blamed_pair)
		report(watch, symptoms[disagreement]);
}
