#include "check/completions.h"

#include "check/report.h"
#include "objects/xrc.h"

void completions_expect(struct cq_object *cq, const struct stack *posted)
{
	struct watch *watch = cq ? cq->object.watch : NULL;
	int64_t outstanding = watch ? fetch_add(&watch->outstanding, 1) + 1 : 0;

	if (outstanding > 0 && outstanding > cq_capacity(cq) && !cq_queue(cq)->ignores_overrun)
		check_report(
			CHECK_CQ_TOO_SMALL, &cq->object,
			BLAME({ "posted", posted }, { "the CQ was created", watch->made }),
			"A CQ with cqe %u has %lld completions outstanding: signalled sends and receives that are posted, and not yet polled.",
			cq_capacity(cq), (long long)outstanding);
}

void completions_settle(struct cq_object *cq, int count)
{
	if (cq && cq->object.watch)
		fetch_add(&cq->object.watch->outstanding, -count);
}

static uint64_t room_in(struct cq_object *cq)
{
	return cq_queue(cq)->ignores_overrun ? UINT32_MAX : cq_capacity(cq);
}

/* Gives one of the CQs too. A CQ is marked, so that its room counts once. */
static uint64_t add_up_room(const struct srq_object *srq, struct cq_object **any)
{
	static uint32_t mark;
	uint64_t room = 0;

	if (srq->xrcd) {
		*any = ((const struct xrc_srq_object *)srq)->cq;
		return room_in(*any);
	}
	mark++;
	list_for_each(watch, &watched_qps, struct qp_watch, node) {
		struct cq_object *cq = watch->qp->receive_cq;

		if (watch->qp->srq != srq || !cq || !cq->object.watch ||
		    cq->object.watch->scanned_for == mark)
			continue;
		cq->object.watch->scanned_for = mark;
		room += room_in(cq);
		*any = cq;
	}
	return room;
}

static uint32_t receives_in(const struct srq_object *srq)
{
	return min_u64(ring_count(&srq->srq.queue.ring), srq->size);
}

void completions_check_shared_locked(struct srq_object *srq)
{
	struct watch *watch = srq->object.watch;
	uint32_t receives = receives_in(srq);
	struct cq_object *cq = NULL;
	uint64_t room;

	if (!watch || receives <= load_relaxed(&watch->srq_room))
		return;
	room = add_up_room(srq, &cq);
	if (cq && cq->object.watch && receives > room) {
		check_report(
			CHECK_CQ_TOO_SMALL, &srq->object,
			BLAME({ "posted", load_relaxed(&watch->last_receive) },
			      { "the CQ was created", cq->object.watch->made }),
			"An SRQ holds %u receives, and the CQs of its QPs have room for %llu completions.",
			receives, (unsigned long long)room);
		room = UINT32_MAX; /* adding up again at each receive would be slow */
	}
	store_relaxed(&watch->srq_room, min_u64(room, UINT32_MAX));
}

void completions_check_shared(struct srq_object *srq, const struct stack *posted)
{
	struct process *process = srq->object.context->process;
	struct watch *watch = srq->object.watch;

	if (!watch)
		return;
	store_relaxed(&watch->last_receive, posted);
	/* The program may be in a poll, which the lock's holder may be waiting for. */
	if (receives_in(srq) <= load_relaxed(&watch->srq_room) ||
	    (!load_relaxed(&srq->object.users) && !srq->xrcd) ||
	    pthread_mutex_trylock(&process->lock))
		return;
	completions_check_shared_locked(srq);
	pthread_mutex_unlock(&process->lock);
}
