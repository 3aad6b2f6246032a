#include "objects/qp.h"

#include <stdlib.h>

#include "base/slab.h"
#include "objects/path.h"
#include "transport/wqe.h"

static int check_request(const struct qp_request *request)
{
	const struct ibv_qp_cap *cap = &request->cap;
	const struct context *context = request->pd->context;
	const struct {
		const char *field;
		uint32_t value, most;
	} limits[] = {
		{ "max_send_wr", cap->max_send_wr, MAX_QUEUE_DEPTH },
		{ "max_send_sge", cap->max_send_sge, MAX_SGE },
		{ "max_recv_wr", request->srq ? 0 : cap->max_recv_wr, MAX_QUEUE_DEPTH },
		{ "max_recv_sge", request->srq ? 0 : cap->max_recv_sge, MAX_SGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (object_check_limit(context, "a QP", limits[i].field, limits[i].value, 0,
				       limits[i].most))
			return -EINVAL;
	if (cap->max_inline_data <= MAX_INLINE_DATA)
		return 0;
	/* No query gives this limit, so middleware finds it by trying; that is no mistake. */
	log_info("%s: a QP cannot have max_inline_data %u; give 0 to %d", context->device->name,
		 cap->max_inline_data, MAX_INLINE_DATA);
	return -EINVAL;
}

static int create_queues(struct qp_object *qp, const struct qp_request *request,
			 struct ring *send_queue)
{
	struct ibv_qp_cap *cap = &qp->cap;
	struct receive_queue *receives = &qp->own_receives;
	int error;

	cap->max_send_sge = max_u64(request->cap.max_send_sge, 1);
	cap->max_inline_data =
		max_u64(request->cap.max_inline_data, cap->max_send_sge * sizeof(struct ibv_sge));
	error = ring_init(send_queue, max_u64(request->cap.max_send_wr, 1),
			  sizeof(struct send_wqe) + cap->max_inline_data);
	cap->max_send_wr = send_queue->mask;
	if (error || request->srq)
		return error;
	receives->pd = request->pd->handle;
	cap->max_recv_sge = receives->max_sge = max_u64(request->cap.max_recv_sge, 1);
	error = receive_queue_set_capacity(receives, max_u64(request->cap.max_recv_wr, 1));
	cap->max_recv_wr = receives->ring.mask;
	return error;
}

static void use_queues(struct qp_object *qp, int change)
{
	object_use(&qp->send_cq->object, change);
	object_use(&qp->receive_cq->object, change);
	object_use(qp->srq ? &qp->srq->object : NULL, change);
}

static int join_lane(struct qp_object *qp, const struct qp_request *request, struct ring send_queue)
{
	struct context *context = qp->object.context;
	struct srq_object *srq = request->srq;

	return lane_qp_create(
		&context->process->engine, &qp->qp,
		&(struct lane_qp_setup){ .type = request->type,
					 .pd = request->pd->handle,
					 .device = context->device_index,
					 .mtu = mtu_to_bytes(load_relaxed(&context->device->mtu)),
					 .signals_all = request->signals_all,
					 .cap = qp->cap,
					 .send_queue = send_queue,
					 .receive_queue = srq ? &srq->srq.queue : &qp->own_receives,
					 .send_cq = &request->send_cq->cq,
					 .receive_cq = &request->receive_cq->cq,
					 .srq = srq ? &srq->srq : NULL,
					 .srq_handle = srq ? srq->object.handle : 0,
					 .async = &qp->object.async });
}

int qp_object_create(const struct qp_request *request, struct qp_object **result)
{
	struct claim claim = { RESOURCE_QP, RESOURCE_RC_QP + request->type - IBV_QPT_RC, 1 };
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

int qp_object_modify(struct qp_object *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct context *context = qp->object.context;
	struct qp_resources resources = no_resources(context);
	bool starting = load_relaxed(&qp_transport(qp)->state) == IBV_QPS_RESET &&
			mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_INIT;
	int error = lane_qp_modify(&qp->qp, attr, mask, &resources, prepare_change, context);

	free_resources(&resources);
	if (!error && starting && load_relaxed(&context->device->auto_counter_mask))
		client_tell(&context->process->client, CONTROL_BIND_COUNTERS, qp_object_number(qp),
			    context->device_index);
	return error;
}

void qp_object_release(struct qp_object *qp)
{
	struct qp_resources resources = no_resources(qp->object.context);

	object_retract(&qp->object);
	lane_qp_destroy(&qp->qp, &resources);
	free_resources(&resources);
	ring_free(&qp->own_receives.ring);
	use_queues(qp, -1);
}
