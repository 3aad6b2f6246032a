#include "objects/xrc.h"

/* Numbers go round, so that a request for an SRQ that has gone seldom finds another. */
static int find_free_index(struct context *context)
{
	struct process *process = context->process;

	for (int tries = 0; tries < PROCESS_XRC_SRQS; tries++) {
		uint32_t index = ++process->last_srq_index % PROCESS_XRC_SRQS;

		if (index && !process->engine.xrc_table.srqs[index])
			return (int)index;
	}
	return refuse(ENOMEM,
		      "%s: this process has %d XRC SRQs, the most that one can; release some",
		      context->device->name, PROCESS_XRC_SRQS - 1);
}

/* Any target of the domain may complete on the CQ, so polling it must drive all their lanes. */
static void attach_to_lanes(struct xrc_srq_object *srq, const struct xrc_domain *domain)
{
	struct engine *engine = srq->cq->cq.engine;

	for (uint32_t i = 0; i < engine->lane_count; i++)
		if (domain->lanes >> i & 1)
			lane_attach_cq(engine->lanes[i], &srq->cq->cq);
}

int xrc_srq_create(struct object *pd, struct xrcd_object *xrcd, struct cq_object *cq,
		   const struct ibv_srq_attr *attr, uint64_t user_handle,
		   struct srq_object **result)
{
	struct xrc_table *table = &pd->context->process->engine.xrc_table;
	struct xrc_domain *domain = xrcd->domain;
	int index = find_free_index(pd->context), error;
	struct xrc_srq_object *srq;

	if (index < 0)
		return index;
	error = srq_create(pd, attr, user_handle, sizeof(*srq), result);
	if (error)
		return error;
	srq = (struct xrc_srq_object *)*result;
	srq->srq.xrcd = &xrcd->object;
	srq->srq.number = table->process << SRQN_INDEX_BITS | index;
	object_summary(&srq->srq.object)->key = srq->srq.number;
	srq->cq = cq;
	srq->entry = (struct xrc_srq){ domain, &srq->srq.srq.queue, cq_queue(cq) };
	object_use(&xrcd->object, 1);
	object_use(&cq->object, 1);
	list_append(&domain->srqs, &srq->node);
	if (!domain->home)
		domain->home = cq->cq.home;
	attach_to_lanes(srq, domain);
	store_release(&table->srqs[index], &srq->entry);
	return 0;
}

void xrc_srq_release(struct srq_object *any)
{
	struct xrc_table *table = &any->object.context->process->engine.xrc_table;
	struct xrc_srq_object *srq = (struct xrc_srq_object *)any;

	if (!any->xrcd)
		return;
	store_release(&table->srqs[any->number % PROCESS_XRC_SRQS], NULL);
	list_for_each(target, &((struct xrcd_object *)any->xrcd)->domain->targets, struct qp_object,
		      in_domain)
		lane_qp_forget_srq(&target->qp, &any->srq);
	/* Targets of other domains look at the table too. */
	engine_quiesce(&any->object.context->process->engine);
	list_remove(&srq->node);
	object_use(&srq->cq->object, -1);
	object_use(any->xrcd, -1);
}

static int create_handle(struct xrcd_object *xrcd, struct qp_object *target, uint64_t user_handle,
			 struct qp_handle **result)
{
	struct qp_handle *handle;
	int error = object_create(xrcd->object.context, &xrcd->object,
				  (struct claim){ .resource = NO_RESOURCE }, sizeof(*handle),
				  (void **)&handle);

	if (error)
		return error;
	handle->object.kind = OBJECT_QP_HANDLE;
	handle->target = target;
	handle->listener.events = (struct event_source){ .queue = handle->object.async.queue,
							 .element = user_handle };
	lane_qp_listen(&target->qp, &handle->listener, true);
	object_publish(&handle->object);
	*result = handle;
	return 0;
}

static void destroy_target(struct qp_object *target)
{
	object_announce_end(&target->object);
	list_remove(&target->in_domain);
	qp_object_release(target);
	object_free(&target->object);
}

int xrc_target_create(struct xrcd_object *xrcd, uint64_t user_handle, struct qp_handle **handle)
{
	struct xrc_domain *domain = xrcd->domain;
	struct qp_object *target;
	uint32_t lane;
	int error = qp_object_create_target(xrcd->object.context, domain, &target);

	if (error)
		return error;
	list_append(&domain->targets, &target->in_domain);
	lane = 1U << target->qp.lane->index;
	if (!(domain->lanes & lane)) {
		domain->lanes |= lane;
		list_for_each(srq, &domain->srqs, struct xrc_srq_object, node)
			attach_to_lanes(srq, domain);
	}
	error = create_handle(xrcd, target, user_handle, handle);
	if (error)
		destroy_target(target);
	return error;
}

static bool is_in_another_process(const struct process *process, uint32_t qpn)
{
	uint32_t lane = qpn_lane(qpn);

	for (uint32_t i = 0; i < process->engine.lane_count; i++)
		if (process->engine.lanes[i]->number == lane)
			return false;
	return lane != DAEMON_LANE && lane < MAX_LANES &&
	       load_relaxed(&process->client.state->lanes[lane].generation);
}

int xrc_target_open(struct xrcd_object *xrcd, uint32_t qpn, uint64_t user_handle,
		    struct qp_handle **handle)
{
	const struct context *context = xrcd->object.context;

	list_for_each(target, &xrcd->domain->targets, struct qp_object, in_domain)
		if (qp_object_number(target) == qpn)
			return create_handle(xrcd, target, user_handle, handle);
	if (is_in_another_process(context->process, qpn))
		return refuse(
			EOPNOTSUPP,
			"%s: cannot open QP 0x%x, which is another process's: unlike an adapter, uroce keeps an XRC target to its process; create one in each",
			context->device->name, qpn);
	return refuse(EINVAL, "%s: cannot open QP 0x%x, which is no XRC target of that domain",
		      context->device->name, qpn);
}

struct qp_object *qp_find(const struct context *context, uint32_t handle, int *error)
{
	int ignored = 0;
	struct qp_handle *opened = context_find(context, handle, OBJECT_QP_HANDLE, &ignored);

	return opened ? opened->target : context_find(context, handle, OBJECT_QP, error);
}

void qp_handle_release(struct qp_handle *handle)
{
	struct qp_object *target = handle->target;
	struct event_source *events = &handle->listener.events;
	struct qp_handle *heir;

	lane_qp_listen(&target->qp, &handle->listener, false);
	event_queue_withdraw(events->queue, &events->reported);
	handle->object.async.reported = events->reported;
	heir = list_first(&target->qp.listeners, struct qp_handle, listener.node);
	if (heir) /* the target must outlive this handle's context */
		object_move(&target->object, heir->object.context);
	else
		destroy_target(target);
}
