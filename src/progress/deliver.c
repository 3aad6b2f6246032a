#include "progress/deliver.h"

#include "progress/settle.h"

static void deliver_to(struct lane *lane, struct lane_qp *qp, const struct transit *transit)
{
	const struct packet *packet = &transit->packet;

	qp_count_arrival(&qp->qp, packet->span, transit->wire_size);
	if (unlikely(packet->syndrome & AETH_KIND_MASK) &&
	    opcode_base(packet->opcode) == OP_ACKNOWLEDGE)
		lane_read_clock(lane); /* an RNR delay must not end early */
	qp_receive(&qp->qp, packet, &transit->envelope->flow, transit->wire_size);
	if (unlikely(packet->placed))
		direct_count_ack_sent(&lane->link, transit, qp->qp.counters);
	store_relaxed(&qp->summary->rq_psn, qp_receive_psn(&qp->qp));
	lane_settle(lane, qp);
}

struct group *lane_find_group(struct lane *lane, unsigned int device, const union ibv_gid *gid)
{
	list_for_each(group, &lane->groups, struct group, node)
		if (group->device == device && gid_equal(&group->gid, gid))
			return group;
	return NULL;
}

static NOINLINE void deliver_to_group(struct lane *lane, const struct transit *transit)
{
	const struct envelope *envelope = transit->envelope;
	const struct group *group =
		transit->packet.dest_qp == MULTICAST_QPN
			? lane_find_group(lane, envelope->device, &envelope->flow.dgid)
			: NULL;

	if (!group)
		count(link_counters(&lane->link, envelope->device), COUNTER_RX_ROCE_DISCARDS,
		      transit->packet.span);
	for (uint32_t i = 0; group && i < group->count; i++)
		deliver_to(lane, group->qps[i], transit);
}

void lane_deliver(struct lane *lane, const struct transit *transit)
{
	struct lane_qp *qp = lane_find_qp(lane, transit->packet.dest_qp);

	/* A connected QP checks the addresses itself. */
	if (likely(qp && qp->qp.path.device == transit->envelope->device &&
		   (qp->qp.service.connected || !gid_is_multicast(&transit->envelope->flow.dgid))))
		deliver_to(lane, qp, transit);
	else
		deliver_to_group(lane, transit);
}

NOINLINE HOT void lane_deliver_out_of_line(struct lane *lane, const struct transit *transit)
{
	lane_deliver(lane, transit);
}
