#include "uapi/uverbs_memory.h"

#include "objects/ah.h"
#include "objects/mr.h"
#include "objects/mw.h"
#include "objects/pd.h"

int uverbs_alloc_pd(struct uverbs_call *call)
{
	struct object *pd;
	int error = pd_create(call->context, &pd);

	if (!error)
		((struct ib_uverbs_alloc_pd_resp *)call->response)->pd_handle = pd->handle;
	return error;
}

int uverbs_reg_mr(struct uverbs_call *call)
{
	const struct ib_uverbs_reg_mr *request = call->request;
	struct ib_uverbs_reg_mr_resp *response = call->response;
	struct region_request region = { request->start, request->length, request->hca_va,
					 request->access_flags };
	struct key_object *mr;
	int error = 0;
	struct object *pd = uverbs_find(call, request->pd_handle, OBJECT_PD, &error);

	if (!pd || (error = mr_create(pd, &region, &mr)))
		return error;
	response->mr_handle = mr->object.handle;
	response->lkey = response->rkey = mr->entry->key;
	return 0;
}

int uverbs_alloc_mw(struct uverbs_call *call)
{
	const struct ib_uverbs_alloc_mw *request = call->request;
	struct ib_uverbs_alloc_mw_resp *response = call->response;
	struct key_object *mw;
	int error = 0;
	struct object *pd = uverbs_find(call, request->pd_handle, OBJECT_PD, &error);

	if (!pd || (error = mw_create(pd, request->mw_type, &mw)))
		return error;
	response->mw_handle = mw->object.handle;
	response->rkey = mw->entry->key;
	return 0;
}

int uverbs_create_ah(struct uverbs_call *call)
{
	const struct ib_uverbs_create_ah *request = call->request;
	const struct ib_uverbs_global_route *route = &request->attr.grh;
	struct ibv_ah_attr attr = { .grh = { .flow_label = route->flow_label,
					     .sgid_index = route->sgid_index,
					     .hop_limit = route->hop_limit,
					     .traffic_class = route->traffic_class },
				    .is_global = request->attr.is_global,
				    .port_num = request->attr.port_num };
	struct ah_object *ah;
	int error = 0;
	struct object *pd = uverbs_find(call, request->pd_handle, OBJECT_PD, &error);

	memcpy(&attr.grh.dgid, route->dgid, sizeof(attr.grh.dgid));
	if (!pd || (error = ah_create(pd, &attr, &ah)))
		return error;
	((struct ib_uverbs_create_ah_resp *)call->response)->ah_handle = ah->object.handle;
	/* Its ah_num: with 0, the provider would look up a MAC address. */
	*(uint32_t *)call->driver_response = ah->object.handle;
	return 0;
}

/* Each of these requests is a handle and nothing else. */
static int destroy(const struct uverbs_call *call, enum object_kind kind)
{
	return uverbs_destroy(call, *(const uint32_t *)call->request, kind, NULL);
}

int uverbs_dealloc_pd(struct uverbs_call *call)
{
	return destroy(call, OBJECT_PD);
}

int uverbs_dereg_mr(struct uverbs_call *call)
{
	return destroy(call, OBJECT_MR);
}

int uverbs_dealloc_mw(struct uverbs_call *call)
{
	return destroy(call, OBJECT_MW);
}

int uverbs_destroy_ah(struct uverbs_call *call)
{
	return destroy(call, OBJECT_AH);
}
