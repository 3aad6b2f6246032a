#include "check/regions.h"

#include <inttypes.h>

#include "base/memory.h"
#include "check/report.h"
#include "check/requests.h"
#include "objects/pinning.h"
#include "objects/xrc.h"

/* By the place of a key's entry, since a request has only the key. */
static struct region_use {
	const struct stack *registered;
	const struct stack *last_receive;
	bool has_sent;
	bool posted_stale; /* and so what arrives for that request is no second finding */
} * uses;

int regions_init(void)
{
	uses = memory_reserve(KEY_SLOTS * sizeof(*uses));
	return uses ? 0 : -ENOMEM;
}

static struct key_table *keys_of(const struct object *object)
{
	return &object->context->process->client.file->keys;
}

static struct region_use *use_of(const struct key_object *region)
{
	return &uses[region->entry - keys_of(&region->object)->entries];
}

void regions_note_new(const struct key_object *region)
{
	*use_of(region) =
		(struct region_use){ .registered = region->object.watch ? region->object.watch->made
									: NULL };
}

static void on_peer_access(uint32_t key, const struct replacement *replacement)
{
	struct key_table *keys = &current_process->client.file->keys;
	const struct key_entry *entry = key_find(keys, key);
	const struct region_use *use = entry ? &uses[entry - keys->entries] : NULL;

	if (use && !load_relaxed(&use->posted_stale))
		check_report(
			CHECK_STALE_REGION, NULL,
			BLAME({ "unmapped", replacement->stack },
			      { "registered", use->registered }),
			"A peer's message has reached region 0x%x, where %s has replaced the memory that was registered.",
			key, replacement->call);
}

void regions_follow_mappings(void)
{
	pinning_observe(on_peer_access);
}

static COLD void check_mapping(const struct object *queue, const struct ibv_sge *sge,
			       struct region_use *use, const struct stack *posted)
{
	struct replacement replacement;

	if (!pins_find_replacement(sge->lkey, sge->addr, sge->length, &replacement))
		return;
	store_relaxed(&use->posted_stale, true);
	check_report(CHECK_STALE_REGION, queue,
		     BLAME({ "posted", posted }, { "unmapped", replacement.stack },
			   { "registered", use->registered }),
		     "A request uses %u bytes at 0x%" PRIx64
		     " of region 0x%x, where %s has replaced the memory that was registered.",
		     sge->length, sge->addr, sge->lkey, replacement.call);
}

void regions_note_use(const struct object *queue, const struct ibv_sge *sges, uint32_t count,
		      const struct stack *posted, bool receives)
{
	struct key_table *keys = keys_of(queue);

	for (const struct ibv_sge *sge = sges; sge < sges + count; sge++) {
		const struct key_entry *entry = key_find(keys, sge->lkey);
		struct region_use *use = entry ? &uses[entry - keys->entries] : NULL;

		if (!use || !sge->length)
			continue;
		if (pins_any_displaced())
			check_mapping(queue, sge, use, posted);
		/* Threads that share a region should not fight over this cache line. */
		if (receives && load_relaxed(&use->last_receive) != posted)
			store_relaxed(&use->last_receive, posted);
		if (!receives && !load_relaxed(&use->has_sent))
			store_relaxed(&use->has_sent, true);
	}
}

static bool uses_key(const struct ibv_sge *sges, uint32_t count, uint32_t key)
{
	for (const struct ibv_sge *sge = sges; sge < sges + count; sge++)
		if (sge->lkey == key && sge->length)
			return true;
	return false;
}

static bool needs(const struct request *request, const struct object *object)
{
	if (object->kind == OBJECT_AH)
		return request->address_handle == object->handle;
	return uses_key(request->sges, request->num_sge,
			((const struct key_object *)object)->entry->key);
}

static void report_in_use(const struct qp_watch *watch, const struct request *request,
			  const struct object *object)
{
	const struct stack *here = stack_here();
	uint32_t qpn = qp_object_number(watch->qp);

	if (object->kind == OBJECT_AH)
		check_report(
			CHECK_AH_IN_USE, object,
			BLAME({ "destroyed", here }, { "posted", request->posted }),
			"An address handle was destroyed, and %s on QP 0x%x uses it. No polled completion covers that request.",
			request_name(request).text, qpn);
	else
		check_report(
			CHECK_REGION_IN_USE, object,
			BLAME({ "deregistered", here }, { "posted", request->posted }),
			"Region 0x%x was deregistered, and %s on QP 0x%x uses it. No polled completion covers that request.",
			((const struct key_object *)object)->entry->key, request_name(request).text,
			qpn);
}

static const struct request *find_user(const struct qp_watch *watch, const struct object *object)
{
	const struct request *request;

	if (watch->qp->object.context != object->context || watch_qp_is_idle(watch))
		return NULL;
	for_each_request(request, watch, watch->requests.consumer)
		if (needs(request, object) && request_is_in_flight(watch, request))
			return request;
	return NULL;
}

static void check_sends(const struct object *object)
{
	list_for_each(watch, &watched_qps, struct qp_watch, node) {
		const struct request *request;

		lock_take(&watch->lock);
		request = find_user(watch, object);
		if (request)
			report_in_use(watch, request, object);
		lock_release(&watch->lock);
	}
}

struct search {
	uint32_t serial; /* a key would not do, since it survives re-registration */
	uint32_t key;
	const struct stack *posted;
};

static struct watch *watch_of_receives(const struct qp_object *qp)
{
	return qp->srq ? qp->srq->object.watch : qp->object.watch;
}

/* `owner` watches the queue, and `keeper` gets the orphan. */
static void look_for_orphan(const struct search *search, struct receive_queue *queue,
			    struct watch *owner, struct watch *keeper)
{
	if (!owner || !keeper || owner->scanned_for == search->serial)
		return;
	owner->scanned_for = search->serial;
	spin_lock(&queue->lock);
	for (uint32_t index = ring_consumer(&queue->ring); index != queue->ring.producer; index++) {
		const struct receive_wqe *receive = ring_entry(&queue->ring, index);

		if (keeper->orphan.key && keeper->orphan.index == index) /* that one fails first */
			break;
		if (uses_key(receive->sges, receive->num_sge, search->key)) {
			struct orphan orphan = { search->posted, stack_here(), receive->wr_id,
						 search->key, index };

			spin_lock(&keeper->orphan_lock);
			keeper->orphan = orphan;
			spin_unlock(&keeper->orphan_lock);
			break;
		}
	}
	spin_unlock(&queue->lock);
}

/* An XRC completion does not name its SRQ, so there the CQ keeps the orphan. */
static void search_receives_of(const struct search *search, struct qp_object *qp)
{
	const struct xrc_domain *domain = qp_transport(qp)->xrc_domain;

	if (!domain)
		look_for_orphan(search, qp_transport(qp)->receive_queue, watch_of_receives(qp),
				watch_of_receives(qp));
	else if (domain->targets.next == &qp->in_domain) /* the others have the same SRQs */
		list_for_each(srq, &domain->srqs, struct xrc_srq_object, node)
			look_for_orphan(search, srq->entry.queue, srq->srq.object.watch,
					srq->cq->object.watch);
}

void regions_check_deregistration(const struct key_object *region)
{
	static uint32_t searches;
	const struct region_use *use = use_of(region);
	struct search search = { ++searches, region->entry->key, load_relaxed(&use->last_receive) };

	if (!check_is_on(CHECK_REGION_IN_USE) || load_relaxed(&region->entry->windows))
		return;
	if (load_relaxed(&use->has_sent))
		check_sends(&region->object);
	if (search.posted)
		list_for_each(watch, &watched_qps, struct qp_watch, node)
			search_receives_of(&search, watch->qp);
}

void regions_check_address_handle(const struct object *ah)
{
	if (check_is_on(CHECK_AH_IN_USE))
		check_sends(ah);
}

void regions_note_failure(struct qp_watch *watch, const struct cq_object *cq, uint64_t wr_id)
{
	struct watch *keeper =
		is_xrc_target(&watch->qp->object) ? cq->object.watch : watch_of_receives(watch->qp);
	struct orphan orphan;

	if (!keeper)
		return;
	spin_lock(&keeper->orphan_lock);
	orphan = keeper->orphan;
	spin_unlock(&keeper->orphan_lock);
	if (orphan.key && orphan.wr_id == wr_id)
		check_report(CHECK_REGION_IN_USE, &watch->qp->object,
			     BLAME({ "deregistered", orphan.deregistered },
				   { "its last receive was posted", orphan.posted }),
			     "Region 0x%x was deregistered under a posted receive (wr_id 0x%" PRIx64
			     "), which then failed on QP 0x%x when a message came for it.",
			     orphan.key, wr_id, qp_object_number(watch->qp));
}
