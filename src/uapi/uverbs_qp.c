#include "uapi/uverbs_qp.h"

#include "check/checker.h"
#include "objects/xrc.h"
#include "progress/multicast.h"
#include "verbs/amendment.h"
#include "verbs/install.h"

/* The attributes that libibverbs and the kernel's messages both have, under the same names. */
#define COPY_ATTRIBUTES(to, from)                                      \
	do {                                                           \
		(to)->qp_state = (from)->qp_state;                     \
		(to)->cur_qp_state = (from)->cur_qp_state;             \
		(to)->path_mtu = (from)->path_mtu;                     \
		(to)->path_mig_state = (from)->path_mig_state;         \
		(to)->qkey = (from)->qkey;                             \
		(to)->rq_psn = (from)->rq_psn;                         \
		(to)->sq_psn = (from)->sq_psn;                         \
		(to)->dest_qp_num = (from)->dest_qp_num;               \
		(to)->qp_access_flags = (from)->qp_access_flags;       \
		(to)->pkey_index = (from)->pkey_index;                 \
		(to)->max_rd_atomic = (from)->max_rd_atomic;           \
		(to)->max_dest_rd_atomic = (from)->max_dest_rd_atomic; \
		(to)->min_rnr_timer = (from)->min_rnr_timer;           \
		(to)->port_num = (from)->port_num;                     \
		(to)->timeout = (from)->timeout;                       \
		(to)->retry_cnt = (from)->retry_cnt;                   \
		(to)->rnr_retry = (from)->rnr_retry;                   \
	} while (0)

#define COPY_ADDRESS(to, to_route, from, from_route)                   \
	do {                                                           \
		memcpy(&(to_route).dgid, &(from_route).dgid, 16);      \
		(to_route).flow_label = (from_route).flow_label;       \
		(to_route).sgid_index = (from_route).sgid_index;       \
		(to_route).hop_limit = (from_route).hop_limit;         \
		(to_route).traffic_class = (from_route).traffic_class; \
		(to).dlid = (from).dlid;                               \
		(to).sl = (from).sl;                                   \
		(to).src_path_bits = (from).src_path_bits;             \
		(to).static_rate = (from).static_rate;                 \
		(to).is_global = (from).is_global;                     \
		(to).port_num = (from).port_num;                       \
	} while (0)

#define COPY_CAPACITIES(to, from)                              \
	do {                                                   \
		(to).max_send_wr = (from).max_send_wr;         \
		(to).max_recv_wr = (from).max_recv_wr;         \
		(to).max_send_sge = (from).max_send_sge;       \
		(to).max_recv_sge = (from).max_recv_sge;       \
		(to).max_inline_data = (from).max_inline_data; \
	} while (0)

static struct ib_uverbs_ex_create_qp decode_creation(const struct uverbs_call *call)
{
	struct ib_uverbs_ex_create_qp request = { 0 };

	/* The classic request is the extended one's first fields, after the response's address. */
	if (call->extended)
		memcpy(&request, call->request, sizeof(request));
	else
		memcpy(&request, (const char *)call->request + sizeof(uint64_t),
		       offsetof(struct ib_uverbs_ex_create_qp, comp_mask));
	if (amendment.qp_type)
		request.qp_type = amendment.qp_type;
	if (request.qp_type == IBV_QPT_XRC_SEND)
		request.recv_cq_handle = request.send_cq_handle;
	return request;
}

/* These two give the object whose handle the program gets, and its QP. */
static int create_qp(const struct uverbs_call *call, const struct ib_uverbs_ex_create_qp *command,
		     struct object **held, struct qp_object **qp)
{
	struct qp_request request = { .type = command->qp_type,
				      .signals_all = command->sq_sig_all,
				      .user_handle = command->user_handle };
	int error = 0;

	request.pd = uverbs_find(call, command->pd_handle, OBJECT_PD, &error);
	request.send_cq = uverbs_find(call, command->send_cq_handle, OBJECT_CQ, &error);
	request.receive_cq = uverbs_find(call, command->recv_cq_handle, OBJECT_CQ, &error);
	if (command->is_srq && request.type != IBV_QPT_XRC_SEND)
		request.srq = uverbs_find(call, command->srq_handle, OBJECT_SRQ, &error);
	COPY_CAPACITIES(request.cap, *command);
	error = error ? -EINVAL : qp_object_create(&request, qp);
	if (error)
		return error;
	*held = &(*qp)->object;
	verbs_install_late(*held, call->fd);
	return 0;
}

static int get_target(const struct uverbs_call *call, const struct ib_uverbs_ex_create_qp *command,
		      struct object **held, struct qp_object **qp)
{
	struct qp_handle *handle;
	int error = 0;
	struct xrcd_object *xrcd = uverbs_find(call, command->pd_handle, OBJECT_XRCD, &error);

	if (!xrcd)
		return refuse(EINVAL, "%s: an XRC_RECV QP needs an XRC domain of its own context",
			      call->context->device->name);
	error = amendment.opens
			? xrc_target_open(xrcd, amendment.qpn, command->user_handle, &handle)
			: xrc_target_create(xrcd, command->user_handle, &handle);
	if (error)
		return error;
	*held = &handle->object;
	*qp = handle->target;
	return 0;
}

int uverbs_create_qp(struct uverbs_call *call)
{
	struct ib_uverbs_ex_create_qp_resp *response = call->response;
	struct rxe_create_qp_resp *driver = call->driver_response;
	struct ib_uverbs_ex_create_qp request = decode_creation(call);
	struct qp_object *qp;
	struct object *held;
	int error;

	if (request.comp_mask || request.create_flags || !service_find(request.qp_type))
		return -EOPNOTSUPP;
	error = request.qp_type == IBV_QPT_XRC_RECV ? get_target(call, &request, &held, &qp)
						    : create_qp(call, &request, &held, &qp);
	if (error)
		return error;
	response->base.qp_handle = held->handle;
	response->base.qpn = qp_object_number(qp);
	COPY_CAPACITIES(response->base, qp->cap);
	response->response_length = sizeof(*response);
	if (request.is_srq)
		stub_rings_place(call->rings, &driver->sq_mi, NULL);
	else
		stub_rings_place(call->rings, &driver->rq_mi, &driver->sq_mi);
	return 0;
}

int uverbs_query_qp(struct uverbs_call *call)
{
	const struct ib_uverbs_query_qp *request = call->request;
	struct ib_uverbs_query_qp_resp *response = call->response;
	struct ibv_qp_attr attr;
	int error = 0;
	struct qp_object *qp = qp_find(call->context, request->qp_handle, &error);

	if (!qp)
		return error;
	lane_qp_query(&qp->qp, &attr);
	COPY_ATTRIBUTES(response, &attr);
	COPY_ADDRESS(response->dest, response->dest, attr.ah_attr, attr.ah_attr.grh);
	COPY_CAPACITIES(*response, attr.cap);
	response->sq_draining = attr.sq_draining;
	response->sq_sig_all = qp_transport(qp)->signals_all;
	return 0;
}

int uverbs_modify_qp(struct uverbs_call *call)
{
	const struct ib_uverbs_modify_qp *request = call->request;
	const struct ibv_qp_rate_limit_attr *limit = amendment.rate_limit;
	struct ibv_qp_attr attr = { .en_sqd_async_notify = request->en_sqd_async_notify };
	int mask = (int)request->attr_mask | (limit ? IBV_QP_RATE_LIMIT : 0);
	int error = 0;
	struct qp_object *qp = qp_find(call->context, request->qp_handle, &error);

	if (!qp)
		return error;
	if (request->attr_mask >= IBV_QP_DEST_QPN << 1)
		return -EOPNOTSUPP;
	COPY_ATTRIBUTES(&attr, request);
	COPY_ADDRESS(attr.ah_attr, attr.ah_attr.grh, request->dest, request->dest);
	attr.rate_limit = limit ? limit->rate_limit : 0;
	error = qp_object_modify(qp, &attr, mask);
	if (!error && limit)
		lane_qp_set_burst(&qp->qp, limit->max_burst_sz);
	if (!error && checker_is_on())
		checker_note_modified(qp, mask);
	return error;
}

int uverbs_destroy_qp(struct uverbs_call *call)
{
	const struct ib_uverbs_destroy_qp *request = call->request;
	struct events_reported reported = { 0 };
	int error = 0;
	struct qp_object *qp = qp_find(call->context, request->qp_handle, &error);

	if (qp) /* an XRC target goes only by way of its handles */
		error = uverbs_destroy(call, request->qp_handle,
				       qp->send_cq ? OBJECT_QP : OBJECT_QP_HANDLE, &reported);
	((struct ib_uverbs_destroy_qp_resp *)call->response)->events_reported = reported.async;
	return error;
}

/* Only the provider's ibv_post_send() writes this, having put the request where we never look. */
int uverbs_post_send(struct uverbs_call *call)
{
	return refuse(
		EOPNOTSUPP,
		"%s: a request was posted through the rxe provider's own function; take ops.post_send from the context only after creating a CQ",
		call->context->device->name);
}

static int change_membership(const struct uverbs_call *call,
			     int (*change)(struct lane_qp *qp, const union ibv_gid *gid))
{
	const struct ib_uverbs_attach_mcast *request = call->request;
	union ibv_gid gid;
	int error = 0;
	struct qp_object *qp = qp_find(call->context, request->qp_handle, &error);

	memcpy(&gid, request->gid, sizeof(gid));
	return qp ? change(&qp->qp, &gid) : error;
}

int uverbs_attach_mcast(struct uverbs_call *call)
{
	int error = object_require(call->context, FEATURE_MULTICAST);

	return error ? error : change_membership(call, multicast_attach);
}

int uverbs_detach_mcast(struct uverbs_call *call)
{
	return change_membership(call, multicast_detach);
}
