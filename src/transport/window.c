/* Binding and invalidating memory windows. */
#include "transport/window.h"

#include "transport/internal.h"

#define WINDOW_RIGHTS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

void window_unbind(struct key_table *keys, struct key_entry *window)
{
	if (!window->valid)
		return;
	store_release(&window->valid, false);
	keys->entries[window->parent % KEY_SLOTS].windows--;
}

/* The owner may have lost track of the tag, so the rest of the key names a window. */
static struct key_entry *find_window(struct key_table *keys, uint32_t rkey)
{
	uint32_t index = load_acquire(&keys->slots[key_slot(rkey)]) % KEY_SLOTS;
	struct key_entry *window = &keys->entries[index];

	if (!index || window->kind == KEY_MR || (window->key ^ rkey) & ~KEY_TAG_MASK)
		return NULL;
	return window;
}

static const char *check_region(const struct qp *qp, const struct key_entry *region,
				const struct rxe_send_wr *request)
{
	uint64_t offset;

	if (!region || region->kind != KEY_MR || !region->valid || region->pd != qp->pd)
		return "to a region that is not in the QP's PD";
	if (!(region->access & IBV_ACCESS_MW_BIND))
		return "to a region that lacks IBV_ACCESS_MW_BIND";
	if (request->wr.mw.access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return "for writing, to a region that lacks IBV_ACCESS_LOCAL_WRITE";
	offset = request->wr.mw.addr - region->iova;
	if (request->wr.mw.addr < region->iova || offset > region->length ||
	    request->wr.mw.length > region->length - offset)
		return "to a range outside its region";
	return NULL;
}

static void attach(struct qp *qp, struct key_entry *window, struct key_entry *region,
		   const struct rxe_send_wr *request)
{
	bool zero_based = request->wr.mw.access & IBV_ACCESS_ZERO_BASED;

	store_relaxed(&window->access, request->wr.mw.access & WINDOW_RIGHTS);
	store_relaxed(&window->qpn, qp->qpn);
	store_relaxed(&window->iova, zero_based ? 0 : request->wr.mw.addr);
	store_relaxed(&window->length, request->wr.mw.length);
	store_relaxed(&window->address, region->address + (request->wr.mw.addr - region->iova));
	store_relaxed(&window->valid, true);
	window->parent = region - qp->transport->keys->entries;
	region->windows++;
}

static const char *bind_locked(struct qp *qp, const struct rxe_send_wr *request)
{
	struct key_table *keys = qp->transport->keys;
	struct key_entry *window = find_window(keys, request->wr.mw.mw_rkey);
	struct key_entry *region = key_find(keys, request->wr.mw.mr_lkey);
	const char *problem;
	bool unbinding;

	if (!window || window->pd != qp->pd)
		return "of a window that is not in the QP's PD";
	if (window->kind == KEY_MW_TYPE_2 && window->valid)
		return "of a type 2 window that is still bound";
	if (window->kind == KEY_MW_TYPE_1 && request->wr.mw.access & IBV_ACCESS_ZERO_BASED)
		return "of a type 1 window as zero-based";
	unbinding = window->kind == KEY_MW_TYPE_1 && !request->wr.mw.length;
	problem = unbinding ? NULL : check_region(qp, region, request);
	if (problem)
		return problem;

	fetch_add(&window->version, 1);
	window_unbind(keys, window);
	store_relaxed(&window->key,
		      (window->key & ~KEY_TAG_MASK) | (request->wr.mw.rkey & KEY_TAG_MASK));
	if (!unbinding)
		attach(qp, window, region, request);
	fetch_add(&window->version, 1);
	return NULL;
}

const char *window_bind(struct qp *qp, const struct rxe_send_wr *request)
{
	struct rxe_send_wr copy = *request; /* the ring could change between check and use */
	const char *problem;

	spin_lock(qp->transport->binding_lock);
	problem = bind_locked(qp, &copy);
	spin_unlock(qp->transport->binding_lock);
	return problem;
}

const char *window_invalidate(struct qp *qp, uint32_t rkey, bool remote)
{
	const char *problem = NULL;
	struct key_entry *window;

	spin_lock(qp->transport->binding_lock);
	window = key_find(qp->transport->keys, rkey);
	if (!window || window->kind != KEY_MW_TYPE_2)
		problem = "for a key to invalidate that is no type 2 window's";
	else if (window->pd != qp->pd || (remote && window->valid && window->qpn != qp->qpn))
		problem = "for a window to invalidate that belongs to another PD or QP";
	else
		window_unbind(qp->transport->keys, window);
	spin_unlock(qp->transport->binding_lock);
	return problem;
}
