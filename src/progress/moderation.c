#include "progress/moderation.h"

#include "base/fd.h"
#include "progress/settle.h"

static void wake_thread(struct cq *cq)
{
	eventfd_signal(lane_cq_of(cq)->engine->client->wake_fd);
}

void moderation_set(struct lane_cq *cq, uint32_t count, uint64_t period)
{
	struct engine *engine = cq->engine;

	if (!period && !list_linked(&cq->moderated))
		return;
	pthread_mutex_lock(&engine->moderation_lock);
	if (period)
		list_append(&engine->moderated_cqs, &cq->moderated);
	else
		list_remove(&cq->moderated);
	store_release(&engine->moderates, !list_empty(&engine->moderated_cqs));
	if (cq_moderate(&cq->cq, (struct cq_moderation){ period, count, wake_thread }))
		cq_notify(cq);
	pthread_mutex_unlock(&engine->moderation_lock);
}

uint64_t moderation_expire(struct engine *engine, uint64_t now)
{
	uint64_t next = NEVER;

	if (likely(!load_acquire(&engine->moderates)))
		return NEVER;
	pthread_mutex_lock(&engine->moderation_lock);
	list_for_each(cq, &engine->moderated_cqs, struct lane_cq, moderated) {
		if (cq_deadline(&cq->cq) <= now && cq_expire(&cq->cq, now))
			cq_notify(cq);
		next = min_u64(next, cq_deadline(&cq->cq));
	}
	pthread_mutex_unlock(&engine->moderation_lock);
	return next;
}
