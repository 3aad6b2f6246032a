/*
 * File descriptors of our own inside someone else's process.
 *
 * They sit at high numbers, out of the program's way, and are marked so that its close() leaves
 * them alone. The raw_ calls return a negative errno value, leave errno as it was, are no
 * cancellation points, and bypass our own wrappers.
 */
#pragma once

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

#define FD_LIMIT (1 << 20) /* the kernel's default ceiling on descriptors */

#define raw_syscall(...)                                  \
	({                                                \
		int saved_errno_ = errno;                 \
		long result_ = syscall(__VA_ARGS__);      \
		result_ = result_ < 0 ? -errno : result_; \
		errno = saved_errno_;                     \
		result_;                                  \
	})

static inline ssize_t raw_read(int fd, void *buffer, size_t length)
{
	return raw_syscall(SYS_read, fd, buffer, length);
}

static inline ssize_t raw_write(int fd, const void *buffer, size_t length)
{
	return raw_syscall(SYS_write, fd, buffer, length);
}

static inline ssize_t raw_sendmsg(int fd, const struct msghdr *message, int flags)
{
	return raw_syscall(SYS_sendmsg, fd, message, flags | MSG_NOSIGNAL);
}

static inline ssize_t raw_recvmsg(int fd, struct msghdr *message, int flags)
{
	return raw_syscall(SYS_recvmsg, fd, message, flags);
}

static inline void raw_close(int fd)
{
	raw_syscall(SYS_close, fd);
}

static inline void eventfd_signal(int fd)
{
	uint64_t one = 1;

	raw_write(fd, &one, sizeof(one));
}

static inline int socket_set(int fd, int level, int name, int value)
{
	return (int)raw_syscall(SYS_setsockopt, fd, level, name, &value, sizeof(value));
}

/* Takes the result of a call that makes a descriptor; returns its new number, or -errno. */
int fd_own(int fd);
int fd_own_duplicate(int fd);
/* Closes a descriptor from fd_own(), if it is one, and sets it to -1. */
void fd_release(int *fd);
/* For a forked child, which must not keep its parent's alive. */
void fd_release_all(void);
bool fd_is_ours(int fd);
/* The lowest of our descriptors from `first` on, or -1. */
int fd_next_of_ours(unsigned int first);
/* How many descriptors this process may have. */
unsigned int fd_soft_limit(void);
/* The lowest number at which we place descriptors. */
int fd_private_base(void);
/* Changes the path while it runs. Opening the path shows whether it worked. */
void make_parent_directories(int directory, char *path);
