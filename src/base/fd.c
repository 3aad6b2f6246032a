#include "base/fd.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static uint64_t ours[FD_LIMIT / 64];
static int highest = -1;

unsigned int fd_soft_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) ? 1024 : min_u64(limit.rlim_cur, FD_LIMIT);
}

int fd_private_base(void)
{
	/* Above the numbers that shells claim, yet low enough to keep the kernel's table small. */
	return (int)min_u64(fd_soft_limit() / 2, 300);
}

static int mark(int fd)
{
	if (fd >= FD_LIMIT) {
		raw_close(fd);
		return -EMFILE;
	}
	fetch_or(&ours[fd / 64], 1ULL << fd % 64);
	store_if_higher(&highest, fd);
	return fd;
}

int fd_own_duplicate(int fd)
{
	int copy = (int)raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, fd_private_base());

	if (copy == -EMFILE)
		copy = (int)raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return copy < 0 ? copy : mark(copy);
}

int fd_own(int fd)
{
	int moved;

	if (fd < 0)
		return -errno;
	moved = fd_own_duplicate(fd);
	if (moved < 0)
		return mark(fd);
	raw_close(fd);
	return moved;
}

bool fd_is_ours(int fd)
{
	return fd >= 0 && fd <= load_relaxed(&highest) &&
	       (load_relaxed(&ours[fd / 64]) >> fd % 64 & 1);
}

void fd_release(int *fd)
{
	if (fd_is_ours(*fd)) {
		__atomic_fetch_and(&ours[*fd / 64], ~(1ULL << *fd % 64), __ATOMIC_SEQ_CST);
		raw_close(*fd);
	}
	*fd = -1;
}

int fd_next_of_ours(unsigned int first)
{
	for (int64_t fd = first; fd <= load_relaxed(&highest); fd++)
		if (fd_is_ours((int)fd))
			return (int)fd;
	return -1;
}

void fd_release_all(void)
{
	int fd;

	while ((fd = fd_next_of_ours(0)) >= 0)
		fd_release(&fd);
}

void make_parent_directories(int directory, char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdirat(directory, path, ACCESSPERMS);
	}
}
