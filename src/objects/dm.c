#include "objects/dm.h"

#define COPY_ALIGNMENT 4 /* as mlx5 requires */

int dm_create(struct context *context, size_t length, struct dm_object **result)
{
	struct dm_object *dm;
	int error;

	if (!length)
		return refuse(EINVAL, "%s: cannot allocate 0 bytes of device memory",
			      context->device->name);
	error = object_create(context, NULL,
			      (struct claim){ RESOURCE_DM, RESOURCE_DEVICE_MEMORY, length, 0 },
			      sizeof(*dm), (void **)&dm);
	if (error)
		return error;
	dm->length = length;
	dm->bytes = memory_reserve(length);
	if (!dm->bytes) {
		object_free(&dm->object);
		return -ENOMEM;
	}
	object_publish(&dm->object);
	object_summary(&dm->object)->size = length;
	*result = dm;
	return 0;
}

int dm_locate(const struct dm_object *dm, uint64_t offset, size_t length, void **place)
{
	const char *device = dm->object.context->device->name;

	if (offset > dm->length || length > dm->length - offset)
		return refuse(
			EFAULT,
			"%s: cannot copy %zu bytes at offset %llu of %zu bytes of device memory",
			device, length, (unsigned long long)offset, dm->length);
	if ((offset | length) % COPY_ALIGNMENT)
		return refuse(
			EINVAL,
			"%s: cannot copy %zu bytes at offset %llu of device memory; make both multiples of %d",
			device, length, (unsigned long long)offset, COPY_ALIGNMENT);
	*place = dm->bytes + offset;
	return 0;
}

void dm_release(struct dm_object *dm)
{
	memory_unmap(dm->bytes, dm->length);
}
