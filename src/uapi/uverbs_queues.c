#include "uapi/uverbs_queues.h"

#include "base/guard.h"
#include "objects/xrc.h"
#include "progress/polling.h"
#include "uapi/event_file.h"
#include "verbs/amendment.h"
#include "verbs/install.h"

int uverbs_create_comp_channel(struct uverbs_call *call)
{
	struct event_queue *queue;
	int fd = event_file_create(call->context->process, true, &queue);

	if (fd < 0)
		return fd;
	((struct ib_uverbs_create_comp_channel_resp *)call->response)->fd = fd;
	return 0;
}

static struct ib_uverbs_ex_create_cq decode_cq_creation(const struct uverbs_call *call)
{
	const struct ib_uverbs_create_cq *classic = call->request;

	if (call->extended)
		return *(const struct ib_uverbs_ex_create_cq *)call->request;
	return (struct ib_uverbs_ex_create_cq){ .user_handle = classic->user_handle,
						.cqe = classic->cqe,
						.comp_vector = classic->comp_vector,
						.comp_channel = classic->comp_channel };
}

static int find_parent_domain(const struct uverbs_call *call, struct object **domain)
{
	int error = 0;

	*domain = NULL;
	if (!amendment.parent_domain)
		return 0;
	*domain = uverbs_find(call, amendment.parent_domain->handle, OBJECT_PD, &error);
	if (*domain && (*domain)->pd)
		return 0;
	return refuse(EINVAL, "%s: a CQ's parent_domain must come from ibv_alloc_parent_domain",
		      call->context->device->name);
}

int uverbs_create_cq(struct uverbs_call *call)
{
	struct ib_uverbs_ex_create_cq request = decode_cq_creation(call);
	struct ib_uverbs_ex_create_cq_resp *response = call->response;
	struct event_queue *channel = NULL;
	struct object *parent_domain;
	struct cq_object *cq;
	int error;

	if (request.comp_mask || request.reserved ||
	    object_check_limit(call->context, "a CQ", "comp_vector", request.comp_vector, 0,
			       COMPLETION_VECTORS - 1) ||
	    find_parent_domain(call, &parent_domain))
		return -EINVAL;
	if (request.flags & ~IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
		return -EOPNOTSUPP;
	if (request.comp_channel >= 0 && !(channel = event_file_find_channel(request.comp_channel)))
		return -EBADF;
	error = stub_rings_place_cq(call->rings,
				    &((struct rxe_create_cq_resp *)call->driver_response)->mi);
	if (!error)
		error = cq_create(
			call->context,
			&(struct cq_request){ request.cqe, channel,
					      request.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
					      request.user_handle, amendment.has_timestamps,
					      parent_domain },
			&cq);
	event_queue_put(channel);
	if (error)
		return error;
	verbs_install_late(&cq->object, call->fd);
	response->base.cq_handle = cq->object.handle;
	response->base.cqe = cq_capacity(cq);
	response->response_length = sizeof(*response);
	return 0;
}

int uverbs_resize_cq(struct uverbs_call *call)
{
	const struct ib_uverbs_resize_cq *request = call->request;
	int error = 0;
	struct cq_object *cq = uverbs_find(call, request->cq_handle, OBJECT_CQ, &error);

	if (!cq || (error = cq_resize(cq, request->cqe)))
		return error;
	((struct ib_uverbs_resize_cq_resp *)call->response)->cqe = cq_capacity(cq);
	stub_rings_place(call->rings, &((struct rxe_resize_cq_resp *)call->driver_response)->mi,
			 NULL);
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
		polling_arm(&cq->cq, request->solicited_only);
	return error;
}

static int create_any_srq(const struct uverbs_call *call, struct object *pd,
			  const struct ibv_srq_attr *attr, uint64_t user_handle,
			  struct srq_object **srq)
{
	int error = 0;
	struct xrcd_object *xrcd;
	struct cq_object *cq;

	if (!amendment.xrcd)
		return srq_create(pd, attr, user_handle, sizeof(**srq), srq);
	xrcd = uverbs_find(call, amendment.xrcd, OBJECT_XRCD, &error);
	cq = uverbs_find(call, amendment.cq, OBJECT_CQ, &error);
	return xrcd && cq ? xrc_srq_create(pd, xrcd, cq, attr, user_handle, srq) : -EINVAL;
}

static int create_srq(struct uverbs_call *call, uint32_t pd_handle, struct ibv_srq_attr attr,
		      uint64_t user_handle)
{
	struct ib_uverbs_create_srq_resp *response = call->response;
	struct rxe_create_srq_resp *driver = call->driver_response;
	struct srq_object *srq;
	int error = 0;
	struct object *pd = uverbs_find(call, pd_handle, OBJECT_PD, &error);

	if (!pd || (error = create_any_srq(call, pd, &attr, user_handle, &srq)))
		return error;
	verbs_install_late(&srq->object, call->fd);
	srq_query(srq, &attr);
	response->srq_handle = driver->srq_num = srq->object.handle;
	response->max_wr = attr.max_wr;
	response->max_sge = attr.max_sge;
	stub_rings_place(call->rings, &driver->mi, NULL);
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
	struct mminfo ring;

	if (!srq)
		return error;
	stub_rings_place(call->rings, &ring, NULL);
	error = guard_copy(answer, &ring, answer_size);
	return error ? error : srq_modify(srq, &attr, (int)request->attr_mask);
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
