/* Closing and duplicating: follows the program's descriptors for our files, and spares our own. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/compat.h"
#include "base/log.h"
#include "preload/wrap.h"
#include "uapi/uapi.h"

#ifndef CLOSE_RANGE_CLOEXEC
#define CLOSE_RANGE_CLOEXEC (1U << 2)
#endif

/* `uroce run` leaves this open, as "FD:INODE", so that the devices last while any child does. */
static int lease = -1;
static ino_t lease_inode;

__attribute__((constructor)) static void find_lease(void)
{
	char *text = getenv("UROCE_LEASE");

	if (!text)
		return;
	lease = (int)strtol(text, &text, 10);
	lease_inode = *text ? strtoull(text + 1, NULL, 10) : 0;
}

static COLD bool lease_is_still_open(void)
{
	struct stat status = { 0 };

	return !raw_syscall(SYS_fstat, lease, &status) && status.st_ino == lease_inode;
}

static bool is_lease(int fd)
{
	return fd == lease && lease_is_still_open();
}

WRAP(int, close, (int fd))
{
	/* The program never opened these, so it is closing every number that there might be. */
	if (unlikely(fd_is_ours(fd) || is_lease(fd)))
		return 0;
	if (unlikely(file_peek(fd)))
		file_closed(fd, fd);
	return NEXT(close)(fd);
}

static int next_to_spare(unsigned int first)
{
	int ours = fd_next_of_ours(first);

	if (lease >= 0 && (unsigned int)lease >= first && (ours < 0 || lease < ours) &&
	    is_lease(lease))
		return lease;
	return ours;
}

WRAP(int, close_range, (unsigned int first, unsigned int last, int flags))
{
	long error = 0;

	if (first > last)
		return (int)to_libc(-EINVAL);
	for (uint64_t start = first; !error && start <= last;) {
		int spared = next_to_spare(start);
		uint64_t end =
			spared < 0 || (unsigned int)spared > last ? last + 1ULL : (uint64_t)spared;

		if (start < end)
			error = raw_syscall(SYS_close_range, (unsigned int)start,
					    (unsigned int)(end - 1), flags);
		start = end + 1;
	}
	if (!error && !(flags & CLOSE_RANGE_CLOEXEC))
		file_closed(first, last);
	return (int)to_libc(error);
}

WRAP(void, closefrom, (int first))
{
	if (!wrap_close_range(first < 0 ? 0 : first, ~0U, 0))
		return;
	for (unsigned int fd = first < 0 ? 0 : first; fd < fd_soft_limit(); fd++)
		wrap_close((int)fd);
}

static int follow(int from, int to)
{
	if (to >= 0 && unlikely(load_relaxed(&file_table)))
		file_duplicated(from, to);
	return to;
}

static int refuse_to_replace(int fd)
{
	return (int)to_libc(refuse(EBUSY, "descriptor %d is uroce's own; use another number", fd));
}

WRAP(int, dup, (int fd))
{
	return follow(fd, NEXT(dup)(fd));
}

WRAP(int, dup2, (int from, int to))
{
	return fd_is_ours(to) ? refuse_to_replace(to) : follow(from, NEXT(dup2)(from, to));
}

WRAP(int, dup3, (int from, int to, int flags))
{
	return fd_is_ours(to) ? refuse_to_replace(to) : follow(from, NEXT(dup3)(from, to, flags));
}

#define WRAP_FCNTL(name)                                                                     \
	WRAP(int, name, (int fd, int command, ...))                                          \
	{                                                                                    \
		va_list arguments;                                                           \
		int result;                                                                  \
		va_start(arguments, command);                                                \
		result = NEXT(name)(fd, command, va_arg(arguments, void *));                 \
		va_end(arguments);                                                           \
		return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? follow(fd, result) \
									: result;            \
	}

WRAP_FCNTL(fcntl)
WRAP_FCNTL(fcntl64)
