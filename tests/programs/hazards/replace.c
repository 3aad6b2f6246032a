#include "replace.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/check.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define HOLE_SIZE (64 * 1024UL)

/* glibc's own allocator, which a sanitizer would replace under the usual names. */
void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
int __libc_mallopt(int parameter, int value);

static char *map(void *address, size_t length, int flags, int fd)
{
	char *pages = mmap(address, length, READ_WRITE, flags, fd, 0);

	CHECK(pages != MAP_FAILED && (!address || pages == address));
	return pages;
}

/* Without MAP_FIXED, so that this replaces nothing by itself. */
static void map_again(char *buffer, size_t length)
{
	size_t offset = (uintptr_t)buffer % getpagesize();

	map(buffer - offset, length + offset, ANONYMOUS, -1);
}

static char *private_pages(void)
{
	return map(NULL, BUFFER_SIZE, ANONYMOUS, -1);
}

static char *file_at(void *address)
{
	int fd = memfd_create("buffer", 0);
	char *pages;

	CHECK_OK(ftruncate(fd, BUFFER_SIZE));
	pages = map(address, BUFFER_SIZE, MAP_SHARED, fd);
	close(fd);
	return pages;
}

static char *file_pages(void)
{
	return file_at(NULL);
}

static char *segment_at(void *address, int flags)
{
	int id = shmget(IPC_PRIVATE, BUFFER_SIZE, 0600);
	char *pages = shmat(id, address, flags);

	CHECK_OK(shmctl(id, IPC_RMID, NULL));
	CHECK(pages != MAP_FAILED);
	return pages;
}

static char *segment(void)
{
	return segment_at(NULL, 0);
}

static char *block(size_t mmap_threshold)
{
	CHECK(__libc_mallopt(M_MMAP_THRESHOLD, mmap_threshold));
	return NOT_NULL(__libc_malloc(BUFFER_SIZE));
}

static char *mapped_block(void)
{
	return block(BUFFER_SIZE / 2);
}

static char *heap_block(void)
{
	return block(BUFFER_SIZE * 2);
}

static char *end_of_heap(void)
{
	__libc_free(block(BUFFER_SIZE * 2)); /* leaves malloc() room, so that it will not grow */
	return sbrk(BUFFER_SIZE);
}

static void keep(char *buffer)
{
}

static void by_munmap(char *buffer)
{
	CHECK_OK(munmap(buffer, BUFFER_SIZE));
	map_again(buffer, BUFFER_SIZE);
}

static void by_syscall(char *buffer)
{
	CHECK_OK(syscall(SYS_munmap, buffer, BUFFER_SIZE));
	map_again(buffer, BUFFER_SIZE);
}

static void by_hole(char *buffer)
{
	CHECK_OK(munmap(buffer + HOLE_SIZE, HOLE_SIZE));
	map_again(buffer + HOLE_SIZE, HOLE_SIZE);
}

static void by_fixed_mmap(char *buffer)
{
	map(buffer, BUFFER_SIZE, ANONYMOUS | MAP_FIXED, -1);
}

static void by_failed_mmap(char *buffer)
{
	CHECK_FAILS(mmap(buffer, BUFFER_SIZE, READ_WRITE, MAP_SHARED | MAP_FIXED, -1, 0),
		    MAP_FAILED, EBADF);
}

static void by_dontneed(char *buffer)
{
	CHECK_OK(madvise(buffer, BUFFER_SIZE, MADV_DONTNEED));
}

static long page_faults(void)
{
	struct rusage usage;

	CHECK_OK(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_minflt;
}

/* A copy of the pages would fault each in, and stop the device for as long. */
static void by_dontneed_without_copy(char *buffer)
{
	long before = page_faults();

	by_dontneed(buffer);
	CHECK(page_faults() - before < (long)BUFFER_SIZE / getpagesize());
}

static void by_failed_dontneed(char *buffer)
{
	char last = buffer[BUFFER_SIZE - 1];

	CHECK_OK(syscall(SYS_mlock, buffer, 1)); /* a sanitizer's mlock() does nothing */
	CHECK_FAILS(madvise(buffer, BUFFER_SIZE, MADV_DONTNEED), -1, EINVAL);
	CHECK_EQ(buffer[BUFFER_SIZE - 1], last);
}

static void by_remove(char *buffer)
{
	CHECK_OK(madvise(buffer, BUFFER_SIZE, MADV_REMOVE));
}

static char *move(char *from, char *to)
{
	CHECK(mremap(from, BUFFER_SIZE, BUFFER_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	return to;
}

static void by_moving_away(char *buffer)
{
	move(buffer, private_pages());
	map_again(buffer, BUFFER_SIZE);
}

static void by_moving_onto(char *buffer)
{
	move(private_pages(), buffer);
}

static void by_moving_back(char *buffer)
{
	move(move(buffer, private_pages()), buffer);
}

static void by_shrinking(char *buffer)
{
	CHECK(mremap(buffer, BUFFER_SIZE, BUFFER_SIZE - HOLE_SIZE, 0) == buffer);
	map_again(buffer + BUFFER_SIZE - HOLE_SIZE, HOLE_SIZE);
}

static void by_free(char *buffer)
{
	__libc_free(buffer);
	map_again(buffer, BUFFER_SIZE);
}

static void by_realloc(char *buffer)
{
	char *after = buffer + BUFFER_SIZE;

	after += getpagesize() - (uintptr_t)after % getpagesize();
	/* So that the block cannot grow in place. */
	CHECK(mmap(after, 1, PROT_NONE, ANONYMOUS, -1, 0) != MAP_FAILED);
	CHECK(NOT_NULL(__libc_realloc(buffer, 2 * BUFFER_SIZE)) != buffer);
	map_again(buffer, BUFFER_SIZE);
}

static void by_trim(char *buffer)
{
	__libc_free(buffer);
	malloc_trim(0);
	CHECK(heap_block() == buffer);
}

static void by_sbrk(char *buffer)
{
	CHECK(sbrk(-(intptr_t)BUFFER_SIZE) == buffer + BUFFER_SIZE);
	CHECK(sbrk(BUFFER_SIZE) == buffer);
}

static void by_another_file(char *buffer)
{
	CHECK_OK(munmap(buffer, BUFFER_SIZE));
	file_at(buffer);
}

static void by_the_same_file(char *buffer)
{
	char *twin = mremap(buffer, 0, BUFFER_SIZE, MREMAP_MAYMOVE);

	CHECK_OK(munmap(buffer, BUFFER_SIZE));
	move(twin, buffer);
}

static void by_shmdt(char *buffer)
{
	CHECK_OK(shmdt(buffer));
	segment_at(buffer, 0);
}

static void by_shmat(char *buffer)
{
	segment_at(buffer, SHM_REMAP);
}

const struct way ways[] = {
	{ "nothing", private_pages, keep },
	{ "munmap", private_pages, by_munmap },
	{ "syscall", private_pages, by_syscall },
	{ "hole", private_pages, by_hole },
	{ "fixed-mmap", private_pages, by_fixed_mmap },
	{ "failed-mmap", private_pages, by_failed_mmap },
	{ "dontneed", private_pages, by_dontneed_without_copy },
	{ "failed-dontneed", private_pages, by_failed_dontneed },
	{ "dontneed-shared", file_pages, by_dontneed },
	{ "remove", file_pages, by_remove },
	{ "move-away", private_pages, by_moving_away },
	{ "move-onto", private_pages, by_moving_onto },
	{ "move-back", private_pages, by_moving_back },
	{ "shrink", private_pages, by_shrinking },
	{ "free", mapped_block, by_free },
	{ "realloc", mapped_block, by_realloc },
	{ "trim", heap_block, by_trim },
	{ "sbrk", end_of_heap, by_sbrk },
	{ "another-file", file_pages, by_another_file },
	{ "same-file", file_pages, by_the_same_file },
	{ "shmdt", segment, by_shmdt },
	{ "shmat", segment, by_shmat },
	{ NULL, NULL, NULL },
};
