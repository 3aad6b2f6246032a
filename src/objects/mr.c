#include "objects/mr.h"

#include <unistd.h>

#include "base/compat.h"
#include "base/maps.h"
#include "objects/domains.h"
#include "objects/memlock.h"

#define WRITING_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define FLUSH_ACCESS (IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT)
#define KNOWN_ACCESS                                                                             \
	(IBV_ACCESS_LOCAL_WRITE | WRITING_ACCESS | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND | \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB |                     \
	 IBV_ACCESS_OPTIONAL_RANGE | FLUSH_ACCESS)

static bool is_implicit(const struct region_request *request)
{
	return request->access & IBV_ACCESS_ON_DEMAND && !request->address &&
	       request->length == UINT64_MAX;
}

int mr_check_access(const struct context *context, uint32_t access)
{
	const char *device = context->device->name;

	if (access & ~KNOWN_ACCESS)
		return refuse(
			EINVAL,
			"%s: cannot register memory with unknown access flags 0x%x; see ibv_reg_mr(3)",
			device, access & ~KNOWN_ACCESS);
	if (access & WRITING_ACCESS && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(
			EINVAL,
			"%s: bad access flags: remote write and remote atomic access need IBV_ACCESS_LOCAL_WRITE too; add it",
			device);
	return access & FLUSH_ACCESS ? object_require(context, FEATURE_FLUSH) : 0;
}

static int check_range(const char *device, const struct region_request *request)
{
	unsigned long long address = request->address, length = request->length;

	if (address + length < address || request->iova + length < request->iova)
		return refuse(
			EINVAL,
			"%s: cannot register %llu bytes at 0x%llx; give a range that does not wrap",
			device, length, address);
	if ((address ^ request->iova) % sysconf(_SC_PAGESIZE))
		return refuse(
			EINVAL,
			"%s: the iova and the address 0x%llx differ within a page; give both the same page offset",
			device, address);
	return 0;
}

static int check_pages(const char *device, const struct region_request *request)
{
	unsigned long long address = request->address, length = request->length;
	int error;

	if (!length)
		log_warn(
			"%s: a region of 0 bytes was registered; rxe and mlx5 allow that, but irdma does not",
			device);
	if (!length || request->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	error = maps_check_range(address, length, mr_needs_writable_pages(request->access));
	if (error)
		return refuse(
			EFAULT,
			"%s: cannot register %llu bytes at 0x%llx: some of the range is %s; check the address and length, or use IBV_ACCESS_ON_DEMAND",
			device, length, address,
			error == -EACCES ? "protected against that access" : "not mapped");
	return 0;
}

static int check_region(const struct context *context, const struct region_request *request,
			bool needs_pages)
{
	int error = mr_check_access(context, request->access);

	if (!error && !request->length && context_has(context, HABIT_REFUSES_EMPTY_REGIONS))
		return refuse(
			EINVAL,
			"%s: %s refuses a region of 0 bytes; register none for an empty buffer",
			context->device->name, context->device->adapter.name);
	if (error || (error = check_range(context->device->name, request)) ||
	    (needs_pages && (error = check_pages(context->device->name, request))))
		return error;
	if (request->access & IBV_ACCESS_ON_DEMAND && object_require(context, FEATURE_ON_DEMAND))
		return -EOPNOTSUPP;
	return is_implicit(request) && request->access & IBV_ACCESS_HUGETLB ? -EINVAL : 0;
}

static struct claim claim_of(const struct region_request *request)
{
	/* An on-demand region can be as large as the address space, and adapters pin none of it. */
	uint64_t bytes = request->access & IBV_ACCESS_ON_DEMAND ? 0 : request->length;

	return (struct claim){ RESOURCE_MR, RESOURCE_MEMORY, bytes,
			       memlock_of_region(request->address, bytes) };
}

struct key_entry mr_entry(const struct region_request *request)
{
	return (struct key_entry){ .kind = KEY_MR,
				   .valid = true,
				   .access = request->access,
				   .iova = request->access & IBV_ACCESS_ZERO_BASED ? 0
										   : request->iova,
				   .length = request->length,
				   .address = request->address };
}

int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr)
{
	struct key_entry entry = mr_entry(request);
	int error = check_region(pd->context, request, true);

	return error ? error : key_create(pd, claim_of(request), &entry, mr);
}

static struct region_request merge(const struct key_entry *old, int flags,
				   struct region_request request)
{
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		request.access = old->access;
	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		return request;
	return (struct region_request){ old->address, old->length,
					old->access & IBV_ACCESS_ZERO_BASED ? old->address
									    : old->iova,
					request.access };
}

static bool takes_new_pages(const struct key_entry *old, int flags, uint32_t access)
{
	return flags & IBV_REREG_MR_CHANGE_TRANSLATION ||
	       (access ^ old->access) & IBV_ACCESS_ON_DEMAND;
}

/* What grows is claimed before the change, and what shrinks is returned after it. */
static int apply(struct key_object *mr, int flags, struct object *pd,
		 const struct region_request *request)
{
	struct object *object = &mr->object;
	struct claim old = object->claim, claim = claim_of(request);
	struct key_entry entry = mr_entry(request);
	int error = memlock_check(object->context->process, object->context->device, RESOURCE_MR,
				  claim.locked - min_u64(claim.locked, old.locked));

	if (error ||
	    (error = object_set_amount(object, max_u64(old.detail_amount, claim.detail_amount))))
		return error;
	entry.pd = pd_number(pd);
	error = key_change(mr, &entry, takes_new_pages(mr->entry, flags, entry.access));
	object_set_amount(object, error ? old.detail_amount : claim.detail_amount);
	if (error)
		return refuse(EBUSY, "%s: cannot re-register region 0x%x; unbind its windows first",
			      object->context->device->name, mr->entry->key);
	object_set_locked(object, claim.locked);
	object_set_pd(object, pd);
	context_count(object->context, COUNTER_REREG_MR_CNT, 1);
	return 0;
}

int mr_change(struct key_object *mr, int flags, struct object *pd,
	      const struct region_request *request)
{
	struct region_request merged = merge(mr->entry, flags, *request);
	/* A program must be able to withdraw rights from memory that it has let go. */
	bool needs_pages = takes_new_pages(mr->entry, flags, merged.access) ||
			   (mr_needs_writable_pages(merged.access) &&
			    !mr_needs_writable_pages(mr->entry->access));
	int error = flags ? check_region(mr->object.context, &merged, needs_pages) : -EINVAL;

	return error ? error
		     : apply(mr, flags, flags & IBV_REREG_MR_CHANGE_PD ? pd : mr->object.pd,
			     &merged);
}
