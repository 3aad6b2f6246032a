#include "objects/destroy.h"

#include <stdio.h>

#include "objects/ah.h"
#include "objects/key.h"
#include "objects/qp.h"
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
	};
	uint32_t number = object->handle;
	struct object_name name;

	if (object->kind == OBJECT_QP)
		number = qp_object_number((const struct qp_object *)object);
	else if (object->kind == OBJECT_MR || object->kind == OBJECT_MW)
		number = load_relaxed(&((const struct key_object *)object)->entry->key);
	snprintf(name.text, sizeof(name.text), "%s 0x%x", kinds[object->kind], number);
	return name;
}

static bool depends_on(const struct object *user, const struct object *object)
{
	const struct qp_object *qp = (const struct qp_object *)user;

	if (user->kind == OBJECT_MW && object->kind == OBJECT_MR)
		return key_is_bound_to((const struct key_object *)user,
				       (const struct key_object *)object);
	if (user->kind != OBJECT_QP || object->kind == OBJECT_PD)
		return user->pd == object;
	return &qp->send_cq->object == object || &qp->receive_cq->object == object ||
	       (qp->srq && &qp->srq->object == object);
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

static int release(struct object *object)
{
	switch (object->kind) {
	case OBJECT_MR:
	case OBJECT_MW:
		return key_release((struct key_object *)object) ? refuse_as_busy(object) : 0;
	case OBJECT_QP:
		return release_qp((struct qp_object *)object);
	case OBJECT_CQ:
		cq_release((struct cq_object *)object);
		return 0;
	case OBJECT_SRQ:
		srq_release((struct srq_object *)object);
		return 0;
	case OBJECT_AH:
		ah_release((struct ah_object *)object);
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
