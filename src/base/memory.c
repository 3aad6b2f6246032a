#include "base/memory.h"

#include <sys/mman.h>

#include "base/fd.h"

static void *map(int fd, off_t offset, size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, offset);

	if (memory == MAP_FAILED)
		return NULL;
	/* A huge page would make a sparse table dense, and a core dump would fill every hole. */
	madvise(memory, size, MADV_NOHUGEPAGE);
	if (flags & MAP_SHARED)
		madvise(memory, size, MADV_DONTDUMP);
	return memory;
}

void *memory_reserve(size_t size)
{
	return map(-1, 0, size, MAP_PRIVATE | MAP_ANONYMOUS);
}

void *memory_map(int fd, off_t offset, size_t size)
{
	return map(fd, offset, size, MAP_SHARED);
}

void memory_unmap(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

void memory_discard(void *memory, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t head = min_u64(align_up((uintptr_t)memory, page) - (uintptr_t)memory, size);
	size_t whole = (size - head) & ~(page - 1);
	char *bytes = memory;

	memset(bytes, 0, head);
	if (whole && madvise(bytes + head, whole, MADV_REMOVE))
		memset(bytes + head, 0, whole);
	memset(bytes + head + whole, 0, size - head - whole);
}

int memory_file(const char *name, off_t size)
{
	int fd = fd_own(memfd_create(name, MFD_CLOEXEC));
	int error;

	if (fd < 0 || !ftruncate(fd, size))
		return fd;
	error = -errno;
	fd_release(&fd);
	return error;
}
