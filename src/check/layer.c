#include "check/layer.h"

#include <stdlib.h>

#include "base/assert.h"
#include "transport/wqe.h"
#include "verbs/lookup.h"

#define MAX_LAYERS 4

/* The functions that we stand in front of. */
struct wrapping {
	struct ibv_context_ops ops;
	void (*wr_start)(struct ibv_qp_ex *shell);
	void (*wr_abort)(struct ibv_qp_ex *shell);
	int (*wr_complete)(struct ibv_qp_ex *shell);
	int (*start_poll)(struct ibv_cq_ex *shell, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *shell);
};

const char *const verb_names[VERBS] = {
	"ibv_post_send",  "ibv_wr_complete",   "ibv_bind_mw",
	"ibv_post_recv",  "ibv_post_srq_recv", "ibv_poll_cq",
	"ibv_start_poll", "ibv_next_poll",     "ibv_req_notify_cq",
};

static const struct layer *layers[MAX_LAYERS];
static uint32_t layer_count;

/* One call, and the layers that it has passed. */
struct call {
	enum verb verb;
	struct object *object;
	uint32_t entered;
};

#define TELL(call, hook, ...)                                         \
	for (uint32_t index_ = 0; index_ < (call)->entered; index_++) \
		if (layers[index_]->hook)                             \
	layers[index_]->hook(__VA_ARGS__)

/* Returns a positive errno value, as verbs do. */
static int enter(struct call *call, int opcode)
{
	for (uint32_t count = load_acquire(&layer_count); call->entered < count; call->entered++) {
		const struct layer *layer = layers[call->entered];
		int error = layer->before ? layer->before(call->verb, call->object, opcode) : 0;

		if (error)
			return errno = -error;
	}
	return 0;
}

static void leave(struct call *call, int result)
{
	int kept = errno;

	while (call->entered--)
		if (layers[call->entered]->after)
			layers[call->entered]->after(call->verb, call->object, result);
	errno = kept;
}

static int leave_with(struct call *call, int error)
{
	leave(call, -error);
	return error;
}

static const struct ibv_context_ops *inner_ops(const struct call *call)
{
	return &call->object->context->object.wrapping->ops;
}

static uint32_t begin_posting(struct call *call)
{
	struct qp_object *qp = (struct qp_object *)call->object;

	lock_take(&qp->layer_lock);
	store_release(&qp->layer_is_behind, true);
	return ring_producer(&qp_transport(qp)->send_queue);
}

/* A QP that is not ready for requests has dropped them. */
static void tell_of_sends(struct call *call, uint32_t first, uint32_t end,
			  const struct ibv_send_wr *list)
{
	struct qp_object *qp = (struct qp_object *)call->object;

	if (first != end && load_relaxed(&qp_transport(qp)->state) >= IBV_QPS_RTS)
		TELL(call, sends_posted, qp, first, end, list);
}

static void end_posting(struct call *call, uint32_t first, const struct ibv_send_wr *list)
{
	struct qp_object *qp = (struct qp_object *)call->object;

	tell_of_sends(call, first, ring_producer(&qp_transport(qp)->send_queue), list);
	store_release(&qp->layer_is_behind, false);
	lock_release(&qp->layer_lock);
}

static int post_send(struct ibv_qp *shell, struct ibv_send_wr *list, struct ibv_send_wr **bad)
{
	struct call call = { VERB_POST_SEND, verbs_lookup(shell, shell->handle), 0 };
	int error =
		call.object ? enter(&call, list ? (int)list->opcode : -1) : verbs_refuse_qp(shell);
	uint32_t first;

	if (error || !call.object) {
		if (bad)
			*bad = list;
		return leave_with(&call, error);
	}
	first = begin_posting(&call);
	error = inner_ops(&call)->post_send(shell, list, bad);
	end_posting(&call, first, list);
	return leave_with(&call, error);
}

static int bind_mw(struct ibv_qp *shell, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct call call = { VERB_BIND_MW, verbs_lookup(shell, shell->handle), 0 };
	int error = call.object ? enter(&call, IBV_WR_BIND_MW) : (errno = verbs_refuse_inherited());
	uint32_t first;

	if (error || !call.object)
		return leave_with(&call, error);
	first = begin_posting(&call);
	error = inner_ops(&call)->bind_mw(shell, mw, bind);
	end_posting(&call, first, NULL);
	return leave_with(&call, error);
}

static void wr_start(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = verbs_lookup(shell, shell->qp_base.handle);

	if (!qp)
		return;
	lock_take(&qp->layer_lock);
	qp->object.wrapping->wr_start(shell);
}

static void wr_abort(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = verbs_lookup(shell, shell->qp_base.handle);

	if (!qp)
		return;
	qp->object.wrapping->wr_abort(shell);
	lock_release(&qp->layer_lock);
}

static int first_opcode_of_list(struct qp_object *qp)
{
	uint32_t first = ring_producer(&qp_transport(qp)->send_queue);

	return first == qp->list.end ? -1 : wqe_at(qp_transport(qp), first)->opcode;
}

/* ibv_wr_start() holds the queue until now, so the list can be read before it leaves. */
static int wr_complete(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = verbs_lookup(shell, shell->qp_base.handle);
	struct call call = { VERB_WR_COMPLETE, (struct object *)qp, 0 };
	int error = qp ? enter(&call, first_opcode_of_list(qp)) : verbs_refuse_inherited();

	if (error || !qp) {
		wr_abort(shell);
		return leave_with(&call, error);
	}
	if (!qp->list.error)
		tell_of_sends(&call, ring_producer(&qp_transport(qp)->send_queue), qp->list.end,
			      NULL);
	error = qp->object.wrapping->wr_complete(shell);
	lock_release(&qp->layer_lock);
	return leave_with(&call, error);
}

static int end_receives(struct call *call, int error, struct ibv_recv_wr *list,
			struct ibv_recv_wr *refused, struct ibv_recv_wr **bad)
{
	for (; list && !(error && list == refused); list = list->next)
		TELL(call, receive_posted, call->object, list);
	if (error && bad)
		*bad = refused;
	return leave_with(call, error);
}

static int post_recv(struct ibv_qp *shell, struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct call call = { VERB_POST_RECV, verbs_lookup(shell, shell->handle), 0 };
	int error = call.object ? enter(&call, -1) : verbs_refuse_qp(shell);
	struct ibv_recv_wr *refused = list;

	if (call.object && !error)
		error = inner_ops(&call)->post_recv(shell, list, bad ? &refused : NULL);
	return end_receives(&call, error, list, refused, bad);
}

static int post_srq_recv(struct ibv_srq *shell, struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct call call = { VERB_POST_SRQ_RECV, verbs_lookup(shell, shell->handle), 0 };
	int error = call.object ? enter(&call, -1) : verbs_refuse_inherited();
	struct ibv_recv_wr *refused = list;

	if (call.object && !error)
		error = inner_ops(&call)->post_srq_recv(shell, list, &refused);
	return end_receives(&call, error, list, refused, bad);
}

static int poll_and_tell(struct call *call, struct ibv_cq *shell, int most,
			 struct ibv_wc *completions)
{
	struct cq_object *cq = (struct cq_object *)call->object;
	int count;

	lock_take(&cq->layer_lock);
	count = inner_ops(call)->poll_cq(shell, most, completions);
	for (int i = 0; i < count; i++)
		TELL(call, polled, cq, &completions[i]);
	lock_release(&cq->layer_lock);
	return count;
}

static int poll_cq(struct ibv_cq *shell, int most, struct ibv_wc *completions)
{
	struct call call = { VERB_POLL_CQ, verbs_lookup(shell, shell->handle), 0 };
	int result = call.object ? -enter(&call, -1) : 0;

	if (call.object && !result)
		result = poll_and_tell(&call, shell, most, completions);
	leave(&call, result);
	return result;
}

static int end_extended_poll(struct call *call, struct ibv_cq_ex *shell, int error)
{
	if (!error) {
		struct ibv_wc wc = { .wr_id = shell->wr_id,
				     .status = shell->status,
				     .opcode = ibv_wc_read_opcode(shell),
				     .byte_len = ibv_wc_read_byte_len(shell),
				     .imm_data = ibv_wc_read_imm_data(shell),
				     .qp_num = ibv_wc_read_qp_num(shell),
				     .src_qp = ibv_wc_read_src_qp(shell),
				     .wc_flags = ibv_wc_read_wc_flags(shell) };

		TELL(call, polled, (struct cq_object *)call->object, &wc);
	}
	leave(call, error == ENOENT ? 0 : error ? -error : 1);
	return error;
}

static int start_poll(struct ibv_cq_ex *shell, struct ibv_poll_cq_attr *attr)
{
	struct call call = { VERB_START_POLL, verbs_lookup(shell, shell->handle), 0 };
	int error = call.object ? enter(&call, -1) : (errno = ENOENT);

	return end_extended_poll(&call, shell,
				 error ? error : call.object->wrapping->start_poll(shell, attr));
}

static int next_poll(struct ibv_cq_ex *shell)
{
	struct call call = { VERB_NEXT_POLL, verbs_lookup(shell, shell->handle), 0 };
	int error = call.object ? enter(&call, -1) : (errno = ENOENT);

	return end_extended_poll(&call, shell,
				 error ? error : call.object->wrapping->next_poll(shell));
}

static int req_notify_cq(struct ibv_cq *shell, int solicited_only)
{
	struct call call = { VERB_REQ_NOTIFY_CQ, verbs_lookup(shell, shell->handle), 0 };
	int error;

	if (!call.object)
		return verbs_refuse_inherited();
	error = enter(&call, -1);
	if (!error && !(error = inner_ops(&call)->req_notify_cq(shell, solicited_only)))
		TELL(&call, armed, (struct cq_object *)call.object, solicited_only);
	return leave_with(&call, error);
}

static void wrap_context(struct wrapping *wrapping, struct ibv_context_ops *ops)
{
	wrapping->ops = *ops;
	store_release(&ops->post_send, post_send);
	store_release(&ops->bind_mw, bind_mw);
	store_release(&ops->post_recv, post_recv);
	store_release(&ops->post_srq_recv, post_srq_recv);
	store_release(&ops->poll_cq, poll_cq);
	store_release(&ops->req_notify_cq, req_notify_cq);
}

static void wrap_extended_cq(struct wrapping *wrapping, struct ibv_cq_ex *shell)
{
	wrapping->start_poll = shell->start_poll;
	wrapping->next_poll = shell->next_poll;
	store_release(&shell->next_poll, next_poll);
	store_release(&shell->start_poll, start_poll);
}

static void wrap_extended_qp(struct wrapping *wrapping, struct ibv_qp_ex *shell)
{
	wrapping->wr_complete = shell->wr_complete;
	wrapping->wr_start = shell->wr_start;
	wrapping->wr_abort = shell->wr_abort;
	store_release(&shell->wr_complete, wr_complete);
	store_release(&shell->wr_abort, wr_abort);
	store_release(&shell->wr_start, wr_start); /* last, since the other two release its lock */
}

static void wrap(struct object *object)
{
	void *shell = load_acquire(&object->shell_with_verbs);
	struct wrapping *wrapping = shell ? calloc(1, sizeof(*wrapping)) : NULL, *none = NULL;

	if (!wrapping || !__atomic_compare_exchange_n(&object->wrapping, &none, wrapping, false,
						      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		free(wrapping);
	else if (object->kind == OBJECT_CONTEXT)
		wrap_context(wrapping, &((struct ibv_context *)shell)->ops);
	else if (object->kind == OBJECT_CQ)
		wrap_extended_cq(wrapping, shell);
	else
		wrap_extended_qp(wrapping, shell);
}

void layer_add(const struct layer *layer)
{
	static struct spinlock lock;
	uint32_t index = 0;

	spin_lock(&lock);
	while (index < layer_count && layers[index] != layer)
		index++;
	ASSERT(index < MAX_LAYERS);
	if (index == layer_count) {
		layers[index] = layer;
		store_release(&layer_count, index + 1);
	}
	verbs_listen(wrap);
	spin_unlock(&lock);
}

void layers_cover(struct process *process)
{
	if (!load_acquire(&layer_count))
		return;
	list_for_each(context, &process->contexts, struct context, object.node) {
		wrap(&context->object);
		list_for_each(object, &context->objects, struct object, node)
			wrap(object);
	}
}
