/* Creating, changing and destroying QPs. */
#include <stdlib.h>

#include "engine/lane.h"

#define MIN_INLINE_DATA 8 /* an atomic write's operand travels inline */

static int check_request(const struct qp_request *request)
{
	const struct ibv_qp_cap *cap = &request->cap;
	const char *device = request->pd->context->device->name;
	bool receives = !request->srq;

	if (cap->max_send_wr <= MAX_QUEUE_DEPTH && cap->max_send_sge <= MAX_SGE &&
	    cap->max_inline_data <= MAX_INLINE_DATA &&
	    (!receives || (cap->max_recv_wr <= MAX_QUEUE_DEPTH && cap->max_recv_sge <= MAX_SGE)))
		return 0;
	/* Middleware finds the limits by trying, so this is no warning. */
	log_info(
		"%s: a QP has at most %d requests a queue, %d scatter entries and %d inline bytes; ask for less",
		device, MAX_QUEUE_DEPTH, MAX_SGE, MAX_INLINE_DATA);
	return -EINVAL;
}

static int create_rings(struct qp_object *object, const struct qp_request *request)
{
	struct qp *qp = &object->qp;
	struct ibv_qp_cap *cap = &qp->attr.cap;
	uint32_t data_size;
	int error;

	qp->max_send_sge = cap->max_send_sge = max_u64(request->cap.max_send_sge, 1);
	data_size = max_u64(max_u64(request->cap.max_inline_data, MIN_INLINE_DATA),
			    qp->max_send_sge * sizeof(struct rxe_sge));
	qp->max_inline = cap->max_inline_data = data_size;
	error = request->srq
			? 0
			: receive_queue_create(request->pd, max_u64(request->cap.max_recv_wr, 1),
					       max_u64(request->cap.max_recv_sge, 1),
					       &object->own_receives, &object->receive_extent);
	if (error || (error = arena_create_ring(&request->pd->context->arena,
						max_u64(request->cap.max_send_wr, 1),
						sizeof(struct rxe_send_wqe) + data_size,
						&qp->send_queue, &object->send_extent)))
		return error;
	cap->max_send_wr = qp->send_queue.mask;
	cap->max_recv_wr = object->own_receives.ring.mask;
	cap->max_recv_sge = object->own_receives.max_sge;
	return 0;
}

static void free_rings(struct qp_object *object)
{
	arena_free(&object->object.context->arena, &object->send_extent);
	arena_free(&object->object.context->arena, &object->receive_extent);
}

static void use_queues(struct qp_object *object, int change)
{
	object_use(&object->send_cq->object, change);
	object_use(&object->receive_cq->object, change);
	object_use(object->srq ? &object->srq->object : NULL, change);
}

static void move_in(struct cq_object *cq, struct lane *lane)
{
	if (!cq->home)
		store_release(&cq->home, lane);
	fetch_or(&cq->lanes, 1U << lane->index);
	cq_note_armed(cq, load_relaxed(&cq->cq.arming) != CQ_UNARMED);
}

/* QPs that share a queue share a lane, so that polling it takes one lock. */
static struct lane *preferred_lane(const struct qp_request *request)
{
	if (request->send_cq->home)
		return request->send_cq->home;
	return request->receive_cq->home || !request->srq ? request->receive_cq->home
							  : request->srq->home;
}

static void assemble(struct qp_object *object, const struct qp_request *request, struct lane *lane)
{
	struct qp *qp = &object->qp;

	object->object.user_handle = request->user_handle;
	object->send_cq = request->send_cq;
	object->receive_cq = request->receive_cq;
	object->srq = request->srq;
	use_queues(object, 1);
	move_in(request->send_cq, lane);
	move_in(request->receive_cq, lane);
	if (request->srq && !request->srq->home)
		request->srq->home = lane;

	qp->pd = request->pd->handle;
	qp->type = request->type;
	qp->signals_all = request->signals_all;
	qp->mtu = mtu_to_bytes(request->pd->context->device->mtu);
	qp->receive_queue = request->srq ? &request->srq->queue : &object->own_receives;
	qp->send_cq = &request->send_cq->cq;
	qp->receive_cq = &request->receive_cq->cq;
	qp->path = (struct path){ .device = request->pd->context->device_index, .socket = -1 };
	congestion_init(&qp->congestion);
}

int qp_object_create(const struct qp_request *request, struct qp_object **result)
{
	struct context *context = request->pd->context;
	struct claim claim = { RESOURCE_QP, RESOURCE_RC_QP + request->type - IBV_QPT_RC, 1 };
	struct qp_object *object;
	struct lane *lane;
	int error = check_request(request);

	if (error ||
	    (error = object_create(context, request->pd, claim, sizeof(*object), (void **)&object)))
		return error;
	error = lane_choose(context->process, preferred_lane(request), &lane);
	if (error || (error = create_rings(object, request))) {
		free_rings(object);
		object_free(&object->object);
		return error;
	}
	assemble(object, request, lane);
	lane_lock(lane);
	lane_add_qp(lane, object);
	lane_unlock(lane);
	object_publish(&object->object);
	*result = object;
	return 0;
}

/* What a change needs that could fail, got ready before anything is changed. */
struct change {
	struct path path;
	struct response *responses;
};

static int prepare_change(struct qp_object *object, const struct ibv_qp_attr *attr, int mask,
			  struct change *change)
{
	struct context *context = object->object.context;
	struct qp *qp = &object->qp;
	uint32_t dest_qpn = mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num;
	int error = qp_check_modify(qp, attr, mask, load_relaxed(&context->device->mtu));

	if (error)
		return error;
	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC) {
		change->responses = calloc(qp_responses_needed(attr->max_dest_rd_atomic),
					   sizeof(struct response));
		if (!change->responses)
			return -ENOMEM;
	}
	if (!(mask & IBV_QP_AV))
		return 0;
	change->path.affinity = qp->path.affinity;
	return path_open(context, &attr->ah_attr, flow_label_from_qpns(qp->qpn, dest_qpn),
			 &change->path);
}

/*
 * Opens the ring to a peer on this host now, while the daemon that hands it out is known to live.
 * If the peer is in this very process, polling for this QP has to drive the peer's lane too.
 */
static void meet_local_peer(struct qp_object *object)
{
	const struct process *process = object->lane->process;
	uint32_t peer = qpn_lane(object->qp.attr.dest_qp_num);

	link_outlet(&object->lane->link, peer);
	for (uint32_t i = 0; i < process->lane_count; i++) {
		if (process->lanes[i]->link.lane == peer) {
			fetch_or(&object->send_cq->lanes, 1U << i);
			fetch_or(&object->receive_cq->lanes, 1U << i);
		}
	}
}

/* Leaves in `change` what the QP no longer needs. */
static void apply_change(struct qp_object *object, const struct ibv_qp_attr *attr, int mask,
			 struct change *change)
{
	struct device *device = object->object.context->device;
	struct qp *qp = &object->qp;
	bool resetting = mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET;

	if (mask & IBV_QP_AV || resetting) {
		struct path old = qp->path;

		qp->path = change->path;
		change->path = old;
	}
	if (change->responses) {
		struct response *old = qp->responder.responses;

		qp->responder.responses = change->responses;
		change->responses = old;
	}
	if (qp->state == IBV_QPS_RESET && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_INIT) {
		qp->path.affinity = bond_next_in_rotation(device);
		qp->mtu = mtu_to_bytes(load_relaxed(&device->mtu));
	}
	qp_modify(qp, attr, mask);
	if (mask & IBV_QP_AV && path_is_local(&qp->path))
		meet_local_peer(object);
	list_remove(&object->requesting); /* its path, and so its line, may have changed */
	store_relaxed(&object->postponed, false);
	qp->wants_requester = true;
}

int qp_object_modify(struct qp_object *object, const struct ibv_qp_attr *attr, int mask)
{
	struct context *context = object->object.context;
	struct change change = { .path = { .device = context->device_index, .socket = -1 } };
	struct lane *lane = object->lane;
	bool starting;
	int error;

	lane_lock(lane);
	lane_catch_up(lane);
	starting = object->qp.state == IBV_QPS_RESET;
	error = prepare_change(object, attr, mask, &change);
	if (!error) {
		apply_change(object, attr, mask, &change);
		lane_publish_qp(object);
		link_wait_for_copies(&lane->link);
		lane_settle(object);
	}
	starting &= object->qp.state == IBV_QPS_INIT;
	lane_unlock(lane);
	path_close(&change.path);
	free(change.responses);
	if (starting && load_relaxed(&context->device->auto_counter_mask))
		process_tell(context->process, CONTROL_BIND_COUNTERS, object->qp.qpn,
			     context->device_index);
	return error;
}

void qp_object_query(struct qp_object *object, struct ibv_qp_attr *attr)
{
	lane_lock(object->lane);
	lane_catch_up(object->lane);
	qp_query(&object->qp, attr);
	lane_unlock(object->lane);
}

void qp_object_release(struct qp_object *object)
{
	struct context *context = object->object.context;
	struct lane *lane = object->lane;

	object_retract(&object->object);
	lane_lock(lane);
	lane_catch_up(lane);
	qp_modify(&object->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE);
	if (load_acquire(&object->summary->counter_set))
		process_tell(context->process, CONTROL_UNBIND_COUNTERS, object->qp.qpn,
			     context->device_index);
	lane_remove_qp(object);
	lane_unlock(lane);
	path_close(&object->qp.path);
	free(object->qp.responder.responses);
	free_rings(object);
	use_queues(object, -1);
}
