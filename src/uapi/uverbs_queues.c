/* Commands for completion queues, their channels, and shared receive queues. */
#include "base/guard.h"
#include "engine/datapath.h"
#include "uapi/event_file.h"
#include "uapi/uverbs.h"

int uverbs_create_comp_channel(struct uverbs_call *call)
{
	struct event_queue *queue;
	int fd = event_file_create(call->context->process, true, &queue);

	if (fd < 0)
		return fd;
	((struct ib_uverbs_create_comp_channel_resp *)call->response)->fd = fd;
	return 0;
}

static struct ib_uverbs_ex_create_cq cq_request(const struct uverbs_call *call)
{
	const struct ib_uverbs_create_cq *classic = call->request;

	if (call->extended)
		return *(const struct ib_uverbs_ex_create_cq *)call->request;
	return (struct ib_uverbs_ex_create_cq){ .user_handle = classic->user_handle,
						.cqe = classic->cqe,
						.comp_vector = classic->comp_vector,
						.comp_channel = classic->comp_channel };
}

int uverbs_create_cq(struct uverbs_call *call)
{
	struct ib_uverbs_ex_create_cq request = cq_request(call);
	struct ib_uverbs_ex_create_cq_resp *response = call->response;
	struct event_queue *channel = NULL;
	struct cq_object *cq;
	int error;

	if (request.comp_vector >= COMPLETION_VECTORS || request.comp_mask || request.reserved)
		return -EINVAL;
	if (request.flags & ~IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
		return -EOPNOTSUPP;
	if (request.comp_channel >= 0 && !(channel = event_file_find_channel(request.comp_channel)))
		return -EBADF;
	error = cq_create(call->context, request.cqe, channel, request.user_handle, &cq);
	event_queue_put(channel);
	if (error)
		return error;
	cq->cq.ignores_overrun = request.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	hooks_cq_created(cq, call->fd);
	response->base.cq_handle = cq->object.handle;
	response->base.cqe = cq->cq.ring.mask;
	response->response_length = sizeof(*response);
	((struct rxe_create_cq_resp *)call->driver_response)->mi = cq->extent.file;
	return 0;
}

int uverbs_resize_cq(struct uverbs_call *call)
{
	const struct ib_uverbs_resize_cq *request = call->request;
	int error = 0;
	struct cq_object *cq = uverbs_find(call, request->cq_handle, OBJECT_CQ, &error);

	if (!cq || (error = cq_resize(cq, request->cqe)))
		return error;
	((struct ib_uverbs_resize_cq_resp *)call->response)->cqe = cq->cq.ring.mask;
	((struct rxe_resize_cq_resp *)call->driver_response)->mi = cq->extent.file;
	return 0;
}

int uverbs_destroy_cq(struct uverbs_call *call)
{
	const struct ib_uverbs_destroy_cq *request = call->request;
	struct events_reported reported = { 0 };
	int error = uverbs_destroy(call, request->cq_handle, OBJECT_CQ, &reported);

	*(struct ib_uverbs_destroy_cq_resp *)call->response =
		(struct ib_uverbs_destroy_cq_resp){ reported.completion, reported.async };
	return error;
}

int uverbs_req_notify_cq(struct uverbs_call *call)
{
	const struct ib_uverbs_req_notify_cq *request = call->request;
	int error = 0;
	struct cq_object *cq = uverbs_find(call, request->cq_handle, OBJECT_CQ, &error);

	if (cq)
		datapath_arm(cq, request->solicited_only);
	return error;
}

static int create_srq(struct uverbs_call *call, uint32_t pd_handle, struct ibv_srq_attr attr,
		      uint64_t user_handle)
{
	struct ib_uverbs_create_srq_resp *response = call->response;
	struct srq_object *srq;
	int error = 0;
	struct object *pd = uverbs_find(call, pd_handle, OBJECT_PD, &error);

	if (!pd || (error = srq_create(pd, &attr, user_handle, &srq)))
		return error;
	response->srq_handle = srq->object.handle;
	response->max_wr = srq->queue.ring.mask;
	response->max_sge = srq->queue.max_sge;
	*(struct rxe_create_srq_resp *)call->driver_response =
		(struct rxe_create_srq_resp){ srq->extent.file, srq->object.handle, 0 };
	return 0;
}

int uverbs_create_srq(struct uverbs_call *call)
{
	const struct ib_uverbs_create_srq *request = call->request;

	return create_srq(call, request->pd_handle,
			  (struct ibv_srq_attr){ request->max_wr, request->max_sge, 0 },
			  request->user_handle);
}

int uverbs_create_xsrq(struct uverbs_call *call)
{
	const struct ib_uverbs_create_xsrq *request = call->request;

	if (request->srq_type != IBV_SRQT_BASIC)
		return -EOPNOTSUPP;
	return create_srq(call, request->pd_handle,
			  (struct ibv_srq_attr){ request->max_wr, request->max_sge, 0 },
			  request->user_handle);
}

int uverbs_modify_srq(struct uverbs_call *call)
{
	const struct ib_uverbs_modify_srq *request = call->request;
	const struct rxe_modify_srq_cmd *driver = call->driver_request;
	struct ibv_srq_attr attr = { .max_wr = request->max_wr, .srq_limit = request->srq_limit };
	size_t answer_size = request->attr_mask & IBV_SRQ_MAX_WR ? sizeof(struct mminfo) : 0;
	void *answer = u64_to_pointer(driver->mmap_info_addr);
	int error = 0;
	struct srq_object *srq = uverbs_find(call, request->srq_handle, OBJECT_SRQ, &error);

	if (!srq || (error = guard_copy(answer, &srq->extent.file, answer_size)) ||
	    (error = srq_modify(srq, &attr, (int)request->attr_mask)))
		return error;
	return guard_copy(answer, &srq->extent.file, answer_size);
}

int uverbs_query_srq(struct uverbs_call *call)
{
	const struct ib_uverbs_query_srq *request = call->request;
	struct ibv_srq_attr attr;
	int error = 0;
	struct srq_object *srq = uverbs_find(call, request->srq_handle, OBJECT_SRQ, &error);

	if (!srq)
		return error;
	srq_query(srq, &attr);
	*(struct ib_uverbs_query_srq_resp *)call->response =
		(struct ib_uverbs_query_srq_resp){ attr.max_wr, attr.max_sge, attr.srq_limit, 0 };
	return 0;
}

int uverbs_destroy_srq(struct uverbs_call *call)
{
	const struct ib_uverbs_destroy_srq *request = call->request;
	struct events_reported reported = { 0 };
	int error = uverbs_destroy(call, request->srq_handle, OBJECT_SRQ, &reported);

	((struct ib_uverbs_destroy_srq_resp *)call->response)->events_reported = reported.async;
	return error;
}
