#include "base/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/fd.h"

static void *map(int fd, off_t offset, size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_NONE, flags | MAP_NORESERVE, fd, offset);

	if (memory == MAP_FAILED)
		return NULL;
	/* mlockall(), a huge page or a core dump would each make a sparse table dense. */
	raw_syscall(SYS_munlock, memory, size);
	madvise(memory, size, MADV_NOHUGEPAGE);
	if (flags & MAP_SHARED)
		madvise(memory, size, MADV_DONTDUMP);
	if (!mprotect(memory, size, PROT_READ | PROT_WRITE))
		return memory;
	munmap(memory, size);
	return NULL;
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

int memory_persist(void *memory, size_t size)
{
	size_t offset = (uintptr_t)memory % sysconf(_SC_PAGESIZE);
	long result = raw_syscall(SYS_msync, (char *)memory - offset, size + offset, MS_SYNC);

	/* An on-demand region may have holes, and the kernel writes what lies around them. */
	return result < 0 && result != -ENOMEM ? -EIO : 0;
}

uint64_t memory_file_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? UINT64_MAX : limit.rlim_cur;
}

int memory_file(const char *name, off_t size)
{
	/* Past the limit, the kernel would send a signal that kills the program. */
	int fd = (uint64_t)size > memory_file_limit() ? -EFBIG
						      : fd_own(memfd_create(name, MFD_CLOEXEC));
	int error;

	if (fd < 0 || !ftruncate(fd, size))
		return fd;
	error = -errno;
	fd_release(&fd);
	return error;
}
