#include "transport/memory_window.h"

#define WINDOW_RIGHTS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

void memory_window_unbind(struct key_table *keys, struct key_entry *window)
{
	if (!window->valid)
		return;
	store_release(&window->valid, false);
	keys->entries[window->parent % KEY_SLOTS].windows--;
}

struct key_entry *memory_window_hold(struct qp *qp, uint32_t rkey)
{
	struct key_entry *window = key_find(qp->transport->keys, rkey);

	if (likely(!window || window->kind != KEY_MW_TYPE_1))
		return NULL;
	fetch_add(&window->writers, 1);
	return window;
}

void memory_window_let_go(struct key_entry *window)
{
	if (unlikely(window))
		fetch_add(&window->writers, -1);
}

/* While the version is odd, new writers fail their check, so the wait is for one frame's copy. */
static void begin_change(struct key_entry *window)
{
	fetch_add(&window->version, 1);
	full_fence();
	while (load_acquire(&window->writers))
		sched_yield();
}

/* A failed bind leaves the program with a wrong tag, so only the rest of the key is compared. */
static struct key_entry *find_window(struct key_table *keys, uint32_t rkey)
{
	uint32_t index = load_acquire(&keys->slots[key_slot(rkey)]) % KEY_SLOTS;
	struct key_entry *window = &keys->entries[index];

	if (!index || window->kind == KEY_MR || window->kind == KEY_NULL_MR ||
	    (window->key ^ rkey) & ~KEY_TAG_MASK)
		return NULL;
	return window;
}

static const char *check_region(const struct qp *qp, const struct key_entry *region,
				const struct bind_request *request)
{
	uint64_t offset;

	if (!region || region->kind != KEY_MR || !region->valid || region->pd != qp->pd)
		return "to a region that is not in the QP's PD";
	if (!(region->access & IBV_ACCESS_MW_BIND))
		return "to a region that lacks IBV_ACCESS_MW_BIND";
	if (request->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return "for writing, to a region that lacks IBV_ACCESS_LOCAL_WRITE";
	offset = request->address - region->iova;
	if (request->address < region->iova || offset > region->length ||
	    request->length > region->length - offset)
		return "to a range outside its region";
	return NULL;
}

static void attach(struct qp *qp, struct key_entry *window, struct key_entry *region,
		   const struct bind_request *request)
{
	bool zero_based = request->access & IBV_ACCESS_ZERO_BASED;

	store_relaxed(&window->access, request->access & WINDOW_RIGHTS);
	store_relaxed(&window->qpn, qp->qpn);
	store_relaxed(&window->iova, zero_based ? 0 : request->address);
	store_relaxed(&window->length, request->length);
	store_relaxed(&window->address, region->address + (request->address - region->iova));
	store_relaxed(&window->valid, true);
	window->parent = region - qp->transport->keys->entries;
	region->windows++;
}

static const char *bind_locked(struct qp *qp, const struct bind_request *request)
{
	struct key_table *keys = qp->transport->keys;
	struct key_entry *window = find_window(keys, request->window_key);
	struct key_entry *region = key_find(keys, request->region_key);
	const char *problem;
	bool unbinding;

	if (!window || window->pd != qp->pd)
		return "of a window that is not in the QP's PD";
	if (window->kind == KEY_MW_TYPE_2 && window->valid)
		return "of a type 2 window that is still bound";
	if (window->kind == KEY_MW_TYPE_1 && request->access & IBV_ACCESS_ZERO_BASED)
		return "of a type 1 window as zero-based";
	if (window->kind == KEY_MW_TYPE_2 && !request->length)
		return "of a type 2 window to no bytes";
	unbinding = !request->length;
	problem = unbinding ? NULL : check_region(qp, region, request);
	if (problem)
		return problem;

	begin_change(window);
	memory_window_unbind(keys, window);
	store_relaxed(&window->key,
		      (window->key & ~KEY_TAG_MASK) | (request->new_key & KEY_TAG_MASK));
	if (!unbinding)
		attach(qp, window, region, request);
	fetch_add(&window->version, 1);
	return NULL;
}

const char *memory_window_bind(struct qp *qp, const struct bind_request *request)
{
	const char *problem;

	spin_lock(qp->transport->binding_lock);
	problem = bind_locked(qp, request);
	spin_unlock(qp->transport->binding_lock);
	return problem;
}

const char *memory_window_invalidate(struct qp *qp, uint32_t rkey)
{
	const char *problem = NULL;
	struct key_entry *window;

	spin_lock(qp->transport->binding_lock);
	window = key_find(qp->transport->keys, rkey);
	if (!window || window->kind != KEY_MW_TYPE_2)
		problem = "for a key to invalidate that is no type 2 window's";
	else if (window->pd != qp->pd || (window->valid && window->qpn != qp->qpn))
		problem = "for a window to invalidate that belongs to another PD or QP";
	else
		memory_window_unbind(qp->transport->keys, window);
	spin_unlock(qp->transport->binding_lock);
	return problem;
}
