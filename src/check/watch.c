#include "check/watch.h"

#include <stdlib.h>

#include "base/memory.h"

#define QP_NUMBERS (1 << 24)

struct list watched_qps;
static struct qp_watch **by_number;

/* A forked child leaves its parent's table alone, since another thread may have been in it. */
int watches_init(void)
{
	list_init(&watched_qps);
	by_number = memory_reserve(QP_NUMBERS * sizeof(void *));
	return by_number ? 0 : -ENOMEM;
}

static struct qp_watch *begin_qp(struct qp_object *qp)
{
	struct qp_watch **slot = &by_number[qp_object_number(qp) % QP_NUMBERS];
	struct qp_watch *watch = *slot ? *slot : calloc(1, sizeof(*watch));
	size_t entry_size = sizeof(struct request) + qp->cap.max_send_sge * sizeof(struct ibv_sge);
	struct ring requests;

	store_release(slot, watch);
	if (!watch || ring_init(&requests, max_u64(qp->cap.max_send_wr, 1), entry_size))
		return NULL;
	lock_take(&watch->lock);
	memset(&watch->qp, 0, sizeof(*watch) - offsetof(struct qp_watch, qp));
	watch->qp = qp;
	watch->requests = requests;
	lock_release(&watch->lock);
	list_append(&watched_qps, &watch->node);
	return watch;
}

void watch_begin(struct object *object, const struct stack *made)
{
	struct watch *watch = calloc(1, sizeof(*watch));

	if (watch) {
		watch->made = made;
		if (object->kind == OBJECT_QP)
			watch->qp = begin_qp((struct qp_object *)object);
		store_release(&object->watch, watch);
	}
	if (!watch || (object->kind == OBJECT_QP && !watch->qp))
		log_warn("out of memory, so the checker leaves an object out; raise `ulimit -v`");
}

void watch_end_qp(struct qp_watch *watch)
{
	lock_take(&watch->lock);
	watch->qp = NULL;
	ring_free(&watch->requests);
	lock_release(&watch->lock);
	list_remove(&watch->node);
}

struct qp_watch *watch_lock_qp(uint32_t qpn)
{
	struct qp_watch *watch = load_acquire(&by_number[qpn % QP_NUMBERS]);

	if (!watch)
		return NULL;
	lock_take(&watch->lock);
	if (watch->qp)
		return watch;
	lock_release(&watch->lock);
	return NULL;
}
