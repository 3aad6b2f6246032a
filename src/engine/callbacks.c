/* What the transport and the link ask of a lane. */
#include <errno.h>

#include "engine/lane.h"

static uint32_t on_room(struct qp *qp, struct path *path, uint32_t dest_qpn)
{
	return link_room(&qp_object_of(qp)->lane->link, path, dest_qpn, qp->mtu);
}

static int on_transmit(struct qp *qp, struct path *path, const struct packet *frame,
		       struct gather *payload)
{
	struct qp_object *object = qp_object_of(qp);
	struct sender sender = { qp->qpn, qp->counters, object->faults, 0 };
	struct path pinned;
	int error;

	if (frame->opcode == OP_WRITE_ONLY && direct_write(object, frame, payload))
		return 0;
	/* A UD QP keeps the member that the rotation gave it, whatever address it sends to. */
	if (qp->type == IBV_QPT_UD && unlikely(object->object.context->device->member_count) &&
	    object->object.context->device->form != FORM_KERNEL_BOND) {
		pinned = *path;
		pinned.affinity = qp->path.affinity;
		path = &pinned;
	}
	error = link_send(&object->lane->link, &sender, path, frame, payload);
	qp->paced_by_path = sender.pause_until;
	if (unlikely(sender.pause_until > qp->transport->now))
		qp->congestion.paused_until =
			max_u64(qp->congestion.paused_until, sender.pause_until);
	return error;
}

static struct path *on_find_ah(struct qp *qp, uint32_t handle)
{
	struct qp_object *object = qp_object_of(qp);
	struct ah_object *ah = object_find(object->lane->process, handle, OBJECT_AH);

	return ah && ah->object.pd == object->object.pd ? &ah->path : NULL;
}

static void on_notify(struct qp *qp, struct cq *cq)
{
	struct cq_object *object = container_of(cq, struct cq_object, cq);

	cq_note_armed(object, false);
	if (object->channel)
		event_queue_post(object->channel, &object->event);
}

static void on_event(struct qp *qp, void *source, enum ibv_event_type type)
{
	struct qp_object *object = qp_object_of(qp);

	if (source == qp)
		object_raise(&object->object, type);
	else if (source == qp->receive_queue)
		object_raise(&object->srq->object, type);
	else
		object_raise(&container_of(source, struct cq_object, cq)->object, type);
}

static void record_failure(struct qp *qp, enum counter counter, const char *cause)
{
	struct lane *lane = qp_object_of(qp)->lane;
	const struct process_slot *slot = &lane->process->state->processes[lane->process->slot];
	struct lane_record *record = lane->link.record;
	struct qp_error *error = &record->errors[record->error_count++ % QP_ERROR_HISTORY];

	store_release(&error->time, 0);
	error->pid = slot->pid;
	memcpy(error->command, slot->command, sizeof(error->command));
	error->device = qp->path.device;
	error->qpn = qp->qpn;
	error->peer_qpn = qp->attr.dest_qp_num;
	error->peer = qp->path.flow.dgid;
	error->counter = counter;
	copy_string(error->cause, sizeof(error->cause), cause);
	store_release(&error->time, clock_read(CLOCK_REALTIME));
}

static void on_failed(struct qp *qp, enum counter counter, const char *cause)
{
	const char *device = qp_object_of(qp)->object.context->device->name;
	const char *advice = counter < NAMED_COUNTERS
				     ? counter_info(counter)->advice
				     : "`uroce explain` shows the latest failures.";

	if (strstr(cause, INJECTED_FAULT))
		advice = "See `uroce fault list`.";
	record_failure(qp, counter, cause);
	/* An unreliable QP may lose no more than the one message. */
	if (qp->type != IBV_QPT_RC)
		log_warn_at_most(10, "%s: QP 0x%x could not carry out %s. %s", device, qp->qpn,
				 cause, advice);
	else
		log_warn_at_most(10, "%s: QP 0x%x (peer 0x%x at %s) failed on %s. %s", device,
				 qp->qpn, qp->attr.dest_qp_num,
				 gid_format(&qp->path.flow.dgid).text, cause, advice);
}

static struct injected_fault on_inject(struct qp *qp, uint32_t kinds,
				       enum fault_direction direction, enum traffic_class class,
				       const union ibv_gid *peer)
{
	struct qp_object *object = qp_object_of(qp);
	struct process *process = object->lane->process;
	struct fault_event event = { qp->path.device, direction, class, qp->qpn, peer };
	unsigned int index = 0;
	uint64_t bits;
	const struct fault_rule *rule =
		fault_next(process->state->faults, &index, kinds, object->faults, &event, &bits);

	if (!rule)
		return (struct injected_fault){ FAULT_NONE, 0 };
	if (rule->kind == FAULT_DEVICE_FATAL) {
		fetch_add(&object->object.context->device->fatal_count, 1);
		process_tell(process, CONTROL_WAKE_ALL, 0, 0);
	}
	return (struct injected_fault){ rule->kind, rule->value };
}

const struct transport_ops lane_transport_ops = {
	.room = on_room,
	.transmit = on_transmit,
	.find_ah = on_find_ah,
	.notify = on_notify,
	.event = on_event,
	.failed = on_failed,
	.inject = on_inject,
};

static struct lane *lane_of(struct link *link)
{
	return container_of(link, struct lane, link);
}

static int on_open_peer(struct link *link, uint32_t peer, struct peer_files *files)
{
	struct control_reply reply;
	struct control_fds received;
	int error =
		process_call(lane_of(link)->process,
			     &(struct control_request){ .op = CONTROL_OPEN_LANE, .number = peer },
			     NULL, &reply, &received);

	if (!error)
		*files = (struct peer_files){ received.fds[0], received.fds[1], received.fds[2],
					      reply.number };
	return error;
}

static struct qp_object *find_qp(struct link *link, uint32_t qpn)
{
	return qpn_lane(qpn) == link->lane ? lane_of(link)->qps[qpn_index(qpn)] : NULL;
}

void lane_deliver(struct qp_object *object, const struct packet *packet, const struct flow *flow)
{
	uint64_t *counters = object->qp.counters;
	uint32_t bytes = packet_wire_size(packet, flow);

	cell_add(&counters[COUNTER_RX_PKTS], packet->span);
	cell_add(&counters[COUNTER_RX_BYTES], bytes);
	cell_add(&counters[COUNTER_RX_ROCE_ONLY_PKTS], packet->span);
	cell_add(&counters[COUNTER_RX_ROCE_ONLY_BYTES], bytes);
	if (packet->opcode == OP_ACKNOWLEDGE && unlikely(packet->syndrome & AETH_KIND_MASK))
		object->lane->transport.now = clock_now(); /* an RNR delay must not end early */
	qp_receive(&object->qp, packet, flow);
	if (unlikely(packet->placed))
		direct_count_ack_sent(object);
	lane_settle(object);
}

static void on_deliver(struct link *link, unsigned int device, const struct packet *packet,
		       const struct flow *flow)
{
	struct qp_object *object = find_qp(link, packet->dest_qp);

	if (unlikely(gid_is_multicast(&flow->dgid))) {
		if (packet->dest_qp == MULTICAST_QPN &&
		    multicast_deliver(lane_of(link), device, packet, flow))
			return;
	} else if (likely(object && object->qp.path.device == device)) {
		lane_deliver(object, packet, flow);
		return;
	}
	count(link_counters(link, device), COUNTER_RX_ROCE_DISCARDS, packet->span);
}

static struct fault_cursor *on_find_cursor(struct link *link, uint32_t qpn)
{
	struct qp_object *object = find_qp(link, qpn);

	if (qpn == MULTICAST_QPN)
		return &lane_of(link)->multicast_faults;
	return object ? object->faults : NULL;
}

const struct link_ops lane_link_ops = {
	.open_peer = on_open_peer,
	.deliver = on_deliver,
	.find_cursor = on_find_cursor,
};
