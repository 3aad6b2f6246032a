#include "device/keys.h"

#include <stdio.h>

#include "base/compat.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

static enum key_verdict check_access(const struct key_entry *entry,
				     const struct key_request *request, uint64_t *address)
{
	uint64_t iova = load_relaxed(&entry->iova), length = load_relaxed(&entry->length);
	uint64_t offset = request->iova - iova;

	if (unlikely(entry->pd != request->pd))
		return KEY_WRONG_DOMAIN;
	if (unlikely(request->access & ~load_relaxed(&entry->access)))
		return KEY_NO_PERMISSION;
	/* No region wraps, so an address before its start gives an offset beyond its end. */
	if (unlikely(offset > length || request->length > length - offset))
		return KEY_OUT_OF_RANGE;
	*address = load_relaxed(&entry->address) + offset;
	return KEY_OK;
}

/* Another thread may rebind the window meanwhile. It counts as unbound for that moment. */
static NOINLINE enum key_verdict check_window(const struct key_entry *window,
					      struct key_request request, uint64_t *address)
{
	uint32_t version = load_acquire(&window->version);
	enum key_verdict verdict;

	if (version & 1 || !load_relaxed(&window->valid) ||
	    load_relaxed(&window->key) != request.key || !(request.access & REMOTE_ACCESS))
		return KEY_UNKNOWN;
	if (window->kind == KEY_MW_TYPE_2 && load_relaxed(&window->qpn) != request.qpn)
		return KEY_WRONG_DOMAIN;
	verdict = check_access(window, &request, address);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return load_relaxed(&window->version) != version ? KEY_UNKNOWN : verdict;
}

static COLD enum key_verdict check_null_region(const struct key_entry *region,
					       struct key_request request)
{
	if (request.access & ~IBV_ACCESS_LOCAL_WRITE)
		return KEY_UNKNOWN;
	return region->pd == request.pd ? KEY_NO_MEMORY : KEY_WRONG_DOMAIN;
}

enum key_verdict key_resolve(struct key_table *table, const struct key_request *request,
			     uint64_t *address)
{
	const struct key_entry *entry = key_find(table, request->key);
	enum key_verdict verdict;
	uint64_t in_window = 0;

	if (unlikely(!entry))
		return KEY_UNKNOWN;
	if (likely(entry->kind == KEY_MR))
		return likely(entry->valid) ? check_access(entry, request, address) : KEY_UNKNOWN;
	if (entry->kind == KEY_NULL_MR)
		return check_null_region(entry, *request);
	verdict = check_window(entry, *request, &in_window);
	*address = in_window;
	return verdict;
}

bool key_resolve_region(struct key_table *table, const struct key_request *request, void **address)
{
	const struct key_entry *entry = key_find(table, request->key);
	uint64_t resolved;

	if (unlikely(!entry || !key_is_plain_region(entry) ||
		     check_access(entry, request, &resolved) != KEY_OK))
		return false;
	*address = u64_to_pointer(resolved);
	return true;
}

static const char *access_name(uint32_t access)
{
	if (access & IBV_ACCESS_FLUSH_PERSISTENT)
		return "IBV_ACCESS_FLUSH_PERSISTENT";
	if (access & IBV_ACCESS_FLUSH_GLOBAL)
		return "IBV_ACCESS_FLUSH_GLOBAL";
	if (access & IBV_ACCESS_REMOTE_WRITE)
		return "IBV_ACCESS_REMOTE_WRITE";
	if (access & IBV_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	return access & IBV_ACCESS_REMOTE_ATOMIC ? "IBV_ACCESS_REMOTE_ATOMIC"
						 : "IBV_ACCESS_LOCAL_WRITE";
}

void key_describe(struct key_table *table, const struct key_request *request,
		  enum key_verdict verdict, char *text, size_t size)
{
	const struct key_entry *entry = key_find(table, request->key);

	if (!entry || verdict == KEY_UNKNOWN)
		snprintf(text, size, "with key 0x%x, which names no region", request->key);
	else if (verdict == KEY_WRONG_DOMAIN)
		snprintf(text, size, "on region 0x%x, which belongs to another PD or QP",
			 request->key);
	else if (verdict == KEY_NO_PERMISSION)
		snprintf(text, size, "on region 0x%x, which lacks %s", request->key,
			 access_name(request->access & ~entry->access));
	else if (request->iova < entry->iova)
		snprintf(text, size, "%llu bytes before the start of region 0x%x",
			 (unsigned long long)(entry->iova - request->iova), request->key);
	else
		snprintf(text, size, "%llu bytes past the end of region 0x%x",
			 (unsigned long long)(request->iova - entry->iova + request->length -
					      entry->length),
			 request->key);
}
