#include "objects/mr.h"

#include <unistd.h>

#include "base/maps.h"
#include "objects/memlock.h"

#define WRITING_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ACCESS                                                                             \
	(IBV_ACCESS_LOCAL_WRITE | WRITING_ACCESS | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND | \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB |                     \
	 IBV_ACCESS_OPTIONAL_RANGE)

static bool is_implicit(const struct region_request *request)
{
	return request->access & IBV_ACCESS_ON_DEMAND && !request->address &&
	       request->length == UINT64_MAX;
}

static int check_region(const char *device, const struct region_request *request)
{
	unsigned long long address = request->address, length = request->length;
	int error;

	if (request->access & ~KNOWN_ACCESS)
		return refuse(
			EINVAL,
			"%s: cannot register memory with unknown access flags 0x%x; see ibv_reg_mr(3)",
			device, request->access & ~KNOWN_ACCESS);
	if (request->access & WRITING_ACCESS && !(request->access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(
			EINVAL,
			"%s: bad access flags: remote write and remote atomic access need IBV_ACCESS_LOCAL_WRITE too; add it",
			device);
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
	if (!length)
		log_warn(
			"%s: a region of 0 bytes was registered; rxe and mlx5 allow that, but irdma does not",
			device);
	if (!length || request->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	error = maps_check_range(address, length,
				 request->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
	if (error)
		return refuse(
			EFAULT,
			"%s: cannot register %llu bytes at 0x%llx: some of the range is %s; check the address and length, or use IBV_ACCESS_ON_DEMAND",
			device, length, address,
			error == -EACCES ? "protected against that access" : "not mapped");
	return 0;
}

int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr)
{
	/* An on-demand region can be as large as the address space, and adapters pin none of it. */
	uint64_t bytes = request->access & IBV_ACCESS_ON_DEMAND ? 0 : request->length;
	int error = check_region(pd->context->device->name, request);

	if (error)
		return error;
	if (request->access & IBV_ACCESS_ON_DEMAND &&
	    object_require(pd->context, FEATURE_ON_DEMAND))
		return -EOPNOTSUPP;
	if (is_implicit(request) && request->access & IBV_ACCESS_HUGETLB)
		return -EINVAL;
	return key_create(pd,
			  (struct claim){ RESOURCE_MR, RESOURCE_MEMORY, bytes,
					  memlock_of_region(request->address, bytes) },
			  &(struct key_entry){ .kind = KEY_MR,
					       .valid = true,
					       .access = request->access,
					       .iova = request->access & IBV_ACCESS_ZERO_BASED
							       ? 0
							       : request->iova,
					       .length = request->length,
					       .address = request->address },
			  mr);
}
