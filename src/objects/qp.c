#include "objects/qp.h"

#include <stdlib.h>

#include "base/slab.h"
#include "objects/domains.h"
#include "objects/memlock.h"
#include "objects/neighbour.h"
#include "objects/path.h"
#include "transport/wqe.h"

static enum trait inline_limit(const struct qp_request *request)
{
	return request->type == IBV_QPT_UD ? LIMIT_UD_INLINE : LIMIT_INLINE;
}

static int check_inline(const struct qp_request *request)
{
	const struct context *context = request->pd->context;
	uint32_t bytes = request->cap.max_inline_data;

	if (context_limit(context, inline_limit(request)) < MAX_INLINE_DATA)
		return object_check_size(context, "a QP", "max_inline_data", bytes, 0,
					 inline_limit(request));
	if (bytes <= MAX_INLINE_DATA)
		return 0;
	/* No query gives this limit, so middleware finds it by trying; that is no mistake. */
	log_info("%s: a QP cannot have max_inline_data %u; give 0 to %d", context->device->name,
		 bytes, MAX_INLINE_DATA);
	return -EINVAL;
}

static bool has_own_receives(const struct qp_request *request)
{
	return !request->srq && request->type != IBV_QPT_XRC_SEND;
}

static int check_request(const struct qp_request *request)
{
	const struct ibv_qp_cap *cap = &request->cap;
	const struct context *context = request->pd->context;
	const struct {
		const char *field;
		uint32_t value;
		enum trait limit;
	} limits[] = {
		{ "max_send_wr", cap->max_send_wr, LIMIT_QP_WR },
		{ "max_send_sge", cap->max_send_sge, LIMIT_SGE },
		{ "max_recv_wr", has_own_receives(request) ? cap->max_recv_wr : 0, LIMIT_QP_WR },
		{ "max_recv_sge", has_own_receives(request) ? cap->max_recv_sge : 0, LIMIT_SGE },
	};

	if ((request->type == IBV_QPT_UC && object_require(context, FEATURE_UC)) ||
	    (request->type == IBV_QPT_UD && object_require(context, FEATURE_UD)) ||
	    (request->type == IBV_QPT_XRC_SEND && object_require(context, FEATURE_XRC)))
		return -EOPNOTSUPP;
	if (request->srq && request->srq->xrcd)
		return refuse(EINVAL,
			      "%s: an XRC SRQ serves only XRC targets; give this QP a basic SRQ",
			      context->device->name);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (object_check_size(context, "a QP", limits[i].field, limits[i].value, 0,
				      limits[i].limit))
			return -EINVAL;
	return check_inline(request);
}

/* Where slots are held, a queue is no deeper than was asked, which is all that verbs promise. */
static uint32_t settle_depth(const struct object *qp, struct ring *ring, uint32_t asked)
{
	const struct context *context = qp->context;

	ring_limit(ring, context_has(context, HABIT_SLOTS_RETURN_ON_POLL)
				 ? max_u64(asked, 1)
				 : context_limit(context, LIMIT_QP_WR));
	return object_granted(qp, asked, ring->capacity);
}

static int create_queues(struct qp_object *qp, const struct qp_request *request,
			 struct ring *send_queue)
{
	const struct context *context = qp->object.context;
	struct ibv_qp_cap *cap = &qp->cap;
	struct receive_queue *receives = &qp->own_receives;
	const struct ring_allocator *allocator = pd_allocator(request->pd, QUEUE_OF_QP);
	int error;

	cap->max_send_sge = max_u64(request->cap.max_send_sge, 1);
	cap->max_inline_data =
		max_u64(request->cap.max_inline_data, cap->max_send_sge * sizeof(struct ibv_sge));
	error = ring_init_from(send_queue, max_u64(request->cap.max_send_wr, 1),
			       sizeof(struct send_wqe) + cap->max_inline_data, allocator);
	cap->max_inline_data = context_has(context, HABIT_GRANTS_INLINE_EXACTLY)
				       ? request->cap.max_inline_data
				       : min_u64(cap->max_inline_data,
						 context_limit(context, inline_limit(request)));
	cap->max_send_wr = settle_depth(&qp->object, send_queue, request->cap.max_send_wr);
	if (error || !has_own_receives(request))
		return error;
	receives->pd = pd_number(request->pd);
	receives->allocator = allocator;
	cap->max_recv_sge = receives->max_sge = max_u64(request->cap.max_recv_sge, 1);
	error = receive_queue_set_capacity(receives, max_u64(request->cap.max_recv_wr, 1));
	cap->max_recv_wr = settle_depth(&qp->object, &receives->ring, request->cap.max_recv_wr);
	return error;
}

static void use_queues(struct qp_object *qp, int change)
{
	if (!qp->send_cq)
		return;
	object_use(&qp->send_cq->object, change);
	object_use(&qp->receive_cq->object, change);
	object_use(qp->srq ? &qp->srq->object : NULL, change);
}

static int join_lane(struct qp_object *qp, const struct qp_request *request, struct ring send_queue)
{
	struct context *context = qp->object.context;
	struct srq_object *srq = request->srq;
	struct td_object *td = pd_thread_domain(request->pd);
	struct receive_queue *own_receives = has_own_receives(request) ? &qp->own_receives : NULL;

	return lane_qp_create(
		&context->process->engine, &qp->qp,
		&(struct lane_qp_setup){ .type = request->type,
					 .pd = pd_number(request->pd),
					 .device = context->device_index,
					 .mtu = mtu_to_bytes(load_relaxed(&context->device->mtu)),
					 .signals_all = request->signals_all,
					 .cap = qp->cap,
					 .send_queue = send_queue,
					 .receive_queue = srq ? &srq->srq.queue : own_receives,
					 .send_cq = &request->send_cq->cq,
					 .receive_cq = &request->receive_cq->cq,
					 .srq = srq ? &srq->srq : NULL,
					 .srq_handle = srq ? srq->object.handle : 0,
					 .async = &qp->object.async,
					 .home = td ? &td->home : NULL });
}

static uint64_t locked_by(const struct qp_request *request)
{
	const struct ibv_qp_cap *cap = &request->cap;

	return memlock_of_send_queue(cap) +
	       (has_own_receives(request)
			? memlock_of_receive_queue(cap->max_recv_wr, cap->max_recv_sge)
			: 0);
}

static enum resource resource_of(enum ibv_qp_type type)
{
	return type == IBV_QPT_XRC_SEND ? RESOURCE_XRC_QP : RESOURCE_RC_QP + type - IBV_QPT_RC;
}

int qp_object_create(const struct qp_request *request, struct qp_object **result)
{
	struct claim claim = { RESOURCE_QP, resource_of(request->type), 1, locked_by(request) };
	struct ring send_queue;
	struct qp_object *qp;
	int error = check_request(request);

	if (error || (error = object_create(request->pd->context, request->pd, claim, sizeof(*qp),
					    (void **)&qp)))
		return error;
	qp->object.async.element = request->user_handle;
	error = create_queues(qp, request, &send_queue);
	if (error || (error = join_lane(qp, request, send_queue))) {
		ring_free(&send_queue);
		ring_free(&qp->own_receives.ring);
		object_free(&qp->object);
		return error;
	}
	qp->send_cq = request->send_cq;
	qp->receive_cq = request->receive_cq;
	qp->srq = request->srq;
	use_queues(qp, 1);
	if (qp->send_cq->holders)
		held_slots_start(qp->send_cq->holders, &qp->held, qp_transport(qp));
	object_publish(&qp->object);
	*result = qp;
	return 0;
}

int qp_object_create_target(struct context *context, struct xrc_domain *domain,
			    struct qp_object **result)
{
	struct lane_qp_setup setup = { .type = IBV_QPT_XRC_RECV,
				       .device = context->device_index,
				       .mtu = mtu_to_bytes(load_relaxed(&context->device->mtu)),
				       .home = &domain->home,
				       .xrc_domain = domain };
	struct qp_object *qp;
	int error =
		object_create(context, NULL, (struct claim){ RESOURCE_QP, RESOURCE_XRC_QP, 1, 0 },
			      sizeof(*qp), (void **)&qp);

	if (error)
		return error;
	error = lane_qp_create(&context->process->engine, &qp->qp, &setup);
	if (error) {
		object_free(&qp->object);
		return error;
	}
	object_publish(&qp->object);
	*result = qp;
	return 0;
}

static int prepare_change(const struct lane_qp *qp, const struct ibv_qp_attr *attr, int mask,
			  struct qp_resources *resources, void *context)
{
	uint32_t dest_qpn = mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->qp.attr.dest_qp_num;

	if (mask & IBV_QP_MAX_DEST_RD_ATOMIC) {
		resources->response_count = qp_responses_needed(attr->max_dest_rd_atomic);
		resources->responses =
			slab_alloc(resources->response_count * sizeof(struct response));
		if (!resources->responses)
			return -ENOMEM;
	}
	if (!(mask & IBV_QP_AV))
		return 0;
	resources->path.affinity = qp->qp.path.affinity;
	return path_open(context, &attr->ah_attr, flow_label_from_qpns(qp->qp.qpn, dest_qpn),
			 &resources->path);
}

static struct qp_resources no_resources(const struct context *context)
{
	return (struct qp_resources){ .path = { .device = context->device_index, .socket = -1 } };
}

static void free_resources(struct qp_resources *resources)
{
	path_close(&resources->path);
	slab_free(resources->responses, resources->response_count * sizeof(struct response));
}

static int check_with_adapter(struct context *context, const struct ibv_qp_attr *attr, int mask)
{
	const struct device *device = context->device;
	enum ibv_mtu port_mtu = load_relaxed(&device->mtu);
	bool fewer_reads = context_limit(context, LIMIT_RD_ATOMIC) < MAX_RD_ATOMIC;

	if (mask & IBV_QP_RATE_LIMIT && object_require(context, FEATURE_RATE_LIMIT))
		return -EOPNOTSUPP;
	if (fewer_reads && mask & IBV_QP_MAX_QP_RD_ATOMIC &&
	    object_check_size(context, "a QP", "max_rd_atomic", attr->max_rd_atomic, 0,
			      LIMIT_RD_ATOMIC))
		return -EINVAL;
	if (fewer_reads && mask & IBV_QP_MAX_DEST_RD_ATOMIC &&
	    object_check_size(context, "a QP", "max_dest_rd_atomic", attr->max_dest_rd_atomic, 0,
			      LIMIT_RD_ATOMIC))
		return -EINVAL;
	if (mask & IBV_QP_PATH_MTU && attr->path_mtu > port_mtu && attr->path_mtu <= IBV_MTU_4096 &&
	    context_has(context, HABIT_REFUSES_LARGE_MTU))
		return refuse(EINVAL, "%s: %s refuses path_mtu %u on a port of %u; use active_mtu",
			      device->name, device->adapter.name, mtu_to_bytes(attr->path_mtu),
			      mtu_to_bytes(port_mtu));
	return mask & IBV_QP_AV ? neighbour_resolve(context, &attr->ah_attr) : 0;
}

static void purge_completions(struct qp_object *qp, bool only_failed)
{
	if (!qp->send_cq)
		return;
	cq_purge(cq_queue(qp->send_cq), qp_object_number(qp), only_failed);
	cq_purge(cq_queue(qp->receive_cq), qp_object_number(qp), only_failed);
}

/*
 * A program for rxe may count on a reset leaving its CQs alone, and one for mlx5 on the purge.
 * Waiting for RTR also suits one that drains after the reset.
 */
static void purge_on_reconnection(struct qp_object *qp)
{
	if (qp->has_failed && qp->object.context->process->is_beyond_rxe)
		purge_completions(qp, true);
	qp->has_failed = false;
}

static void follow_habits(struct qp_object *qp, enum ibv_qp_state from, enum ibv_qp_state to)
{
	const struct context *context = qp->object.context;

	if (to == IBV_QPS_RESET && context_has(context, HABIT_RESET_PURGES_CQ))
		purge_completions(qp, false);
	qp->has_failed |= from == IBV_QPS_ERR;
	if (to == IBV_QPS_RTR && adapter_is_own(&context->device->adapter))
		purge_on_reconnection(qp);
	/* What is posted before RTS is dropped too. */
	if (qp->held.qp && (to == IBV_QPS_RESET || from < IBV_QPS_RTS))
		held_slots_return_all(qp->send_cq->holders, &qp->held);
}

int qp_object_modify(struct qp_object *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct context *context = qp->object.context;
	struct qp_resources resources = no_resources(context);
	enum ibv_qp_state from = load_relaxed(&qp_transport(qp)->state);
	bool starting =
		from == IBV_QPS_RESET && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_INIT;
	int error;

	mask &= ~(int)qp_transport(qp)->service.ignored;
	error = check_with_adapter(context, attr, mask);
	if (!error)
		error = lane_qp_modify(&qp->qp, attr, mask, &resources, prepare_change, context);
	free_resources(&resources);
	if (!error && mask & IBV_QP_STATE)
		follow_habits(qp, from, attr->qp_state);
	if (!error && mask & IBV_QP_RATE_LIMIT && attr->rate_limit)
		context_count(context, COUNTER_RATE_LIMIT_CNT, 1);
	if (!error && starting && load_relaxed(&context->device->auto_counter_mask))
		client_tell(&context->process->client, CONTROL_BIND_COUNTERS, qp_object_number(qp),
			    context->device_index);
	return error;
}

void qp_object_release(struct qp_object *qp)
{
	struct qp_resources resources = no_resources(qp->object.context);

	object_retract(&qp->object);
	if (qp->held.qp)
		held_slots_stop(qp->send_cq->holders, &qp->held);
	lane_qp_destroy(&qp->qp, &resources);
	if (context_has(qp->object.context, HABIT_DESTROY_PURGES_CQ))
		purge_completions(qp, false);
	free_resources(&resources);
	ring_free(&qp->own_receives.ring);
	use_queues(qp, -1);
}
