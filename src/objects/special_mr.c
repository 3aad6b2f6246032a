#include "objects/special_mr.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOT_FOR_SPECIAL_MEMORY (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB)

int null_mr_create(struct object *pd, struct key_object **mr)
{
	return key_create(pd, (struct claim){ .resource = RESOURCE_MR },
			  &(struct key_entry){ .kind = KEY_NULL_MR,
					       .valid = true,
					       .access = IBV_ACCESS_LOCAL_WRITE,
					       .length = UINT64_MAX },
			  mr);
}

static int check_request(const struct object *pd, const struct region_request *request,
			 const char *what, uint64_t size)
{
	const char *device = pd->context->device->name;
	unsigned long long offset = request->address, length = request->length;
	int error = mr_check_access(pd->context, request->access);

	if (error)
		return error;
	if (request->access & NOT_FOR_SPECIAL_MEMORY)
		return refuse(EINVAL,
			      "%s: %s takes neither IBV_ACCESS_ON_DEMAND nor IBV_ACCESS_HUGETLB",
			      device, what);
	if (offset > size || length > size - offset || request->iova + length < request->iova)
		return refuse(EINVAL,
			      "%s: cannot register %llu bytes at offset %llu of %s that has %llu",
			      device, length, offset, what, (unsigned long long)size);
	return 0;
}

static int create(struct object *pd, struct claim claim, const struct region_request *request,
		  const char *memory, struct key_object **mr)
{
	struct key_entry entry = mr_entry(request);

	entry.address = (uintptr_t)memory;
	return key_create(pd, claim, &entry, mr);
}

int dm_mr_create(struct object *pd, struct dm_object *dm, const struct region_request *request,
		 struct key_object **mr)
{
	int error = check_request(pd, request, "device memory", dm->length);

	if (error)
		return error;
	if (!(request->access & IBV_ACCESS_ZERO_BASED))
		return refuse(EINVAL,
			      "%s: a region of device memory needs IBV_ACCESS_ZERO_BASED; add it",
			      pd->context->device->name);
	error = create(pd, (struct claim){ .resource = RESOURCE_MR }, request,
		       dm->bytes + request->address, mr);
	if (error)
		return error;
	(*mr)->dm = &dm->object;
	object_use(&dm->object, 1);
	return 0;
}

static int check_dmabuf(const struct object *pd, int fd, const struct region_request *request)
{
	const char *device = pd->context->device->name;
	struct stat status;

	if (fstat(fd, &status))
		return refuse(EBADF, "%s: cannot register descriptor %d, which is not open", device,
			      fd);
	if (!request->length)
		return refuse(EINVAL, "%s: cannot register 0 bytes of a dma-buf", device);
	if ((request->address ^ request->iova) % sysconf(_SC_PAGESIZE))
		return refuse(
			EINVAL,
			"%s: the iova and the dma-buf's offset differ within a page; give both the same page offset",
			device);
	/* A device's file tells no size. */
	return check_request(pd, request, "a dma-buf",
			     S_ISREG(status.st_mode) || status.st_size ? status.st_size
								       : INT64_MAX);
}

static int map_dmabuf(const struct object *pd, int fd, const struct region_request *request,
		      struct iovec *mapping)
{
	size_t head = request->address % sysconf(_SC_PAGESIZE);
	bool writable = mr_needs_writable_pages(request->access);

	mapping->iov_len = head + request->length;
	mapping->iov_base = mmap(NULL, mapping->iov_len, PROT_READ | (writable ? PROT_WRITE : 0),
				 MAP_SHARED, fd, (off_t)(request->address - head));
	if (mapping->iov_base == MAP_FAILED) {
		int cause = errno;

		return refuse(
			cause == ENOMEM ? ENOMEM : EINVAL,
			"%s: cannot register descriptor %d as a dma-buf: %s; give one that mmap takes for %s, such as a memfd",
			pd->context->device->name, fd, strerror(cause),
			writable ? "writing" : "reading");
	}
	madvise(mapping->iov_base, mapping->iov_len, MADV_DONTFORK);
	return 0;
}

int dmabuf_mr_create(struct object *pd, int fd, const struct region_request *request,
		     struct key_object **mr)
{
	struct iovec mapping;
	int error = check_dmabuf(pd, fd, request);

	if (error || (error = map_dmabuf(pd, fd, request, &mapping)))
		return error;
	error = create(pd, (struct claim){ RESOURCE_MR, RESOURCE_DMABUF_MR, 1, 0 }, request,
		       (char *)mapping.iov_base + mapping.iov_len - request->length, mr);
	if (error)
		memory_unmap(mapping.iov_base, mapping.iov_len);
	else
		(*mr)->dmabuf = mapping;
	return error;
}

void special_mr_release(struct key_object *mr)
{
	object_use(mr->dm, -1);
	memory_unmap(mr->dmabuf.iov_base, mr->dmabuf.iov_len);
}
