#include "check/data_path.h"

#include "check/completions.h"
#include "check/pairs.h"
#include "check/portability.h"
#include "check/regions.h"
#include "check/requests.h"
#include "check/wakeups.h"
#include "transport/wqe.h"

/* From before the doorbell, since a reply can come before the post returns. */
static THREAD_LOCAL struct heard heard_before_post;

static struct qp_watch *watch_of(const struct object *qp)
{
	const struct watch *watch = load_acquire(&qp->watch);

	return watch ? watch->qp : NULL;
}

static bool posts_sends(enum verb verb)
{
	return verb == VERB_POST_SEND || verb == VERB_WR_COMPLETE || verb == VERB_BIND_MW;
}

static COLD void before_first_send(struct qp_watch *watch)
{
	lock_take(&watch->lock);
	if (!watch->has_sent && qp_transport(watch->qp)->state == IBV_QPS_RTS) {
		pairs_compare(watch);
		store_relaxed(&watch->has_sent, true);
	}
	lock_release(&watch->lock);
}

static int before(enum verb verb, struct object *object, int opcode)
{
	struct qp_watch *watch = posts_sends(verb) ? watch_of(object) : NULL;

	if (watch) {
		if (unlikely(!load_relaxed(&watch->has_sent)))
			before_first_send(watch);
		heard_before_post = requests_heard(watch);
	} else if (verb == VERB_REQ_NOTIFY_CQ) {
		wakeups_before_arming((struct cq_object *)object);
	}
	return 0;
}

static void after(enum verb verb, struct object *object, int result)
{
	struct qp_watch *watch;

	if (result > 0) {
		wakeups_after_poll((struct cq_object *)object);
	} else if (unlikely(result == -ENOMEM || result == -ENOSPC) && posts_sends(verb) &&
		   (watch = watch_of(object))) {
		lock_take(&watch->lock);
		requests_note_refusal(watch);
		lock_release(&watch->lock);
	}
}

static void sends_posted(struct qp_object *qp, uint32_t first, uint32_t end,
			 const struct ibv_send_wr *list)
{
	struct qp_watch *watch = watch_of(&qp->object);
	const struct stack *posted = stack_here();

	if (!watch)
		return;
	lock_take(&watch->lock);
	for (uint32_t index = first; index != end; index++) {
		const struct send_wqe *wqe = wqe_at(qp_transport(qp), index);

		if (!(wqe->flags & IBV_SEND_INLINE))
			regions_note_use(&qp->object, wqe->sges, wqe->num_sge, posted, false);
		portability_check_request(qp, wqe, posted);
		if (!watch_qp_is_idle(watch))
			requests_add(watch, wqe, list, heard_before_post, posted);
		list = list ? list->next : NULL;
	}
	lock_release(&watch->lock);
}

static void receive_posted(struct object *queue, const struct ibv_recv_wr *request)
{
	const struct stack *posted = stack_here();
	struct qp_watch *watch = watch_of(queue);

	regions_note_use(queue, request->sg_list, request->num_sge, posted, true);
	if (queue->kind == OBJECT_SRQ)
		completions_check_shared((struct srq_object *)queue, posted);
	if (!watch)
		return;
	lock_take(&watch->lock);
	/* The queue is larger than it is said to be; an adapter's would refuse the rest. */
	if (!watch_qp_is_idle(watch) && watch->receives < (int64_t)watch->qp->cap.max_recv_wr) {
		watch->receives++;
		completions_expect(watch->qp->receive_cq, posted);
	}
	lock_release(&watch->lock);
}

void data_path_forget(struct qp_watch *watch)
{
	pairs_check_symptoms(watch);
	requests_forget(watch);
	completions_settle(watch->qp->receive_cq, watch->receives);
	watch->receives = 0;
}

static void note_receive(struct qp_watch *watch)
{
	if (!watch->qp->receive_cq) /* an XRC target, whose SRQs have the CQs */
		return;
	requests_note_receive(watch, ring_consumer(&cq_queue(watch->qp->receive_cq)->ring));
	if (watch->qp->srq)
		return;
	watch->receives--;
	completions_settle(watch->qp->receive_cq, 1);
}

/* The thread that posted the request may not have told us of it yet. */
static bool wait_for_poster(struct qp_watch *watch)
{
	while (watch->qp && !watch->signalled && load_acquire(&watch->qp->layer_is_behind)) {
		lock_release(&watch->lock);
		sched_yield();
		lock_take(&watch->lock);
	}
	return watch->qp;
}

/* A failed completion has no opcode. If the QP lives on, it is a datagram's receive. */
static COLD void note_failure(struct qp_watch *watch, const struct cq_object *cq,
			      const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_LOC_PROT_ERR) {
		regions_note_failure(watch, cq, wc->wr_id);
		requests_note_completion(watch, wc->wr_id); /* its buffer may have been unmapped */
	}
	if (watch_qp_is_idle(watch))
		data_path_forget(watch);
	else if (!qp_transport(watch->qp)->service.connected && watch->receives > 0)
		note_receive(watch);
}

static void polled(struct cq_object *cq, const struct ibv_wc *wc)
{
	struct qp_watch *watch = watch_lock_qp(wc->qp_num);

	if (!watch)
		return;
	if (unlikely(wc->status != IBV_WC_SUCCESS))
		note_failure(watch, cq, wc);
	else if (wc->opcode & IBV_WC_RECV)
		note_receive(watch);
	else if (wait_for_poster(watch))
		requests_note_completion(watch, wc->wr_id);
	lock_release(&watch->lock);
}

const struct layer checker_layer = { .before = before,
				     .after = after,
				     .sends_posted = sends_posted,
				     .receive_posted = receive_posted,
				     .polled = polled,
				     .armed = wakeups_after_arming };
