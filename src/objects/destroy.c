#include "objects/destroy.h"

#include <stdio.h>

#include "objects/ah.h"
#include "objects/domains.h"
#include "objects/special_mr.h"
#include "objects/xrc.h"
#include "progress/multicast.h"

struct object_name object_name(const struct object *object)
{
	static const char *const kinds[] = {
		[OBJECT_MR] = "region",
		[OBJECT_MW] = "window",
		[OBJECT_QP] = "QP",
		[OBJECT_CQ] = "CQ",
		[OBJECT_SRQ] = "SRQ",
		[OBJECT_PD] = "PD",
		[OBJECT_AH] = "address handle",
		[OBJECT_XRCD] = "XRC domain",
		[OBJECT_TD] = "thread domain",
		[OBJECT_DM] = "device memory",
		[OBJECT_QP_HANDLE] = "QP",
	};
	uint32_t number = object->handle;
	struct object_name name;

	if (object->kind == OBJECT_QP)
		number = qp_object_number((const struct qp_object *)object);
	else if (object->kind == OBJECT_QP_HANDLE)
		number = qp_object_number(((const struct qp_handle *)object)->target);
	else if (object->kind == OBJECT_MR || object->kind == OBJECT_MW)
		number = load_relaxed(&((const struct key_object *)object)->entry->key);
	snprintf(name.text, sizeof(name.text), "%s 0x%x", kinds[object->kind], number);
	return name;
}

static bool depends_on(const struct object *user, const struct object *object)
{
	const struct xrc_srq_object *srq = (const struct xrc_srq_object *)user;
	const struct qp_object *qp = (const struct qp_object *)user;
	const struct key_object *key = (const struct key_object *)user;
	const void *used = object;

	if (user->pd == object)
		return true;
	switch (user->kind) {
	case OBJECT_MW:
		return object->kind == OBJECT_MR && key_is_bound_to(key, used);
	case OBJECT_MR:
		return key->dm == used;
	case OBJECT_QP:
		return qp->send_cq == used || qp->receive_cq == used || qp->srq == used;
	case OBJECT_SRQ:
		return srq->srq.xrcd && (srq->srq.xrcd == used || srq->cq == used);
	default:
		return pd_thread_domain(user) == used;
	}
}

static int refuse_as_busy(const struct object *object)
{
	struct object_name holder = { "" };
	unsigned int holders = 0;

	list_for_each(user, &object->context->objects, struct object, node)
		if (depends_on(user, object) && !holders++)
			holder = object_name(user);
	log_warn_at_most(5, "%s: cannot destroy %s while %s%s it; destroy or unbind %s first",
			 object->context->device->name, object_name(object).text, holder.text,
			 holders > 1 ? " and others use" : " uses", holders > 1 ? "them" : "that");
	return -EBUSY;
}

static int release_qp(struct qp_object *qp)
{
	const union ibv_gid *group = multicast_any_group(&qp->qp);

	if (group)
		return refuse(
			EBUSY,
			"%s: cannot destroy %s while it is attached to group %s; call ibv_detach_mcast first",
			qp->object.context->device->name, object_name(&qp->object).text,
			gid_format(group).text);
	qp_object_release(qp);
	return 0;
}

static int release_key(struct key_object *key)
{
	if (key_release(key))
		return refuse_as_busy(&key->object);
	special_mr_release(key);
	return 0;
}

static int release(struct object *object)
{
	switch (object->kind) {
	case OBJECT_MR:
	case OBJECT_MW:
		return release_key((struct key_object *)object);
	case OBJECT_QP:
		return release_qp((struct qp_object *)object);
	case OBJECT_CQ:
		cq_release((struct cq_object *)object);
		return 0;
	case OBJECT_SRQ:
		xrc_srq_release((struct srq_object *)object);
		srq_release((struct srq_object *)object);
		return 0;
	case OBJECT_AH:
		ah_release((struct ah_object *)object);
		return 0;
	case OBJECT_PD:
		object_use((struct object *)pd_thread_domain(object), -1);
		return 0;
	case OBJECT_DM:
		dm_release((struct dm_object *)object);
		return 0;
	case OBJECT_XRCD:
		xrcd_release((struct xrcd_object *)object);
		return 0;
	case OBJECT_QP_HANDLE:
		qp_handle_release((struct qp_handle *)object);
		return 0;
	default:
		return 0;
	}
}

int object_destroy(struct object *object, struct events_reported *reported)
{
	int error = object->users ? refuse_as_busy(object) : release(object);

	if (error)
		return error;
	event_queue_withdraw(object->async.queue, &object->async.reported);
	reported->async = object->async.reported;
	if (object->kind == OBJECT_CQ)
		reported->completion = ((struct cq_object *)object)->events_reported;
	object_free(object);
	return 0;
}
