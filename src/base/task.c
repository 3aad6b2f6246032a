#include "base/task.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/guard.h"
#include "base/text.h"

enum task_state task_state(pid_t process, pid_t thread)
{
	char path[64], status[128] = "";
	const char *end_of_name;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", process, thread);
	fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fd == -ENOENT || fd == -ESRCH ? TASK_GONE : TASK_UNKNOWN;
	raw_read(fd, status, sizeof(status) - 3);
	raw_close(fd);
	end_of_name = strrchr(status, ')');
	switch (end_of_name ? end_of_name[2] : 'X') { /* the letters of proc(5) */
	case 'R':
		return TASK_RUNNABLE;
	case 'S':
		return TASK_SLEEPING;
	case 'D':
		return TASK_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return TASK_STOPPED;
	case 'X':
	case 'Z':
		return TASK_GONE;
	default:
		return TASK_UNKNOWN;
	}
}

void task_describe(pid_t process, char *text, size_t size)
{
	char path[32] = "/proc/self/cmdline", words[1024] = "";
	const char *start;
	ssize_t length;
	int fd;

	if (process)
		snprintf(path, sizeof(path), "/proc/%d/cmdline", process);
	fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	length = raw_read(fd, words, sizeof(words) - 1);
	raw_close(fd);
	start = basename(words);
	for (ssize_t i = 0; i < length - 1; i++)
		if (!words[i] || words[i] == '\n' || words[i] == '\t')
			words[i] = ' ';
	copy_string(text, size, start);
	if (strlen(start) >= size)
		copy_string(text + size - 4, 4, "...");
	text_make_printable(text);
}

uint64_t task_namespace(void)
{
	struct stat namespace;
	char self[16] = "";

	raw_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", self, sizeof(self) - 1);
	if (strtol(self, NULL, 10) != getpid() || stat("/proc/thread-self/ns/pid", &namespace))
		return 0;
	return namespace.st_ino;
}

/* An eventfd or an epoll descriptor has no type of file. */
static bool polls_an_eventfd(uint64_t address, uint64_t count)
{
	struct pollfd entry;
	struct stat status;

	for (const struct pollfd *next = u64_to_pointer(address); count--; next++) {
		if (guard_copy(&entry, next, sizeof(entry)))
			break;
		if (!fstat(entry.fd, &status) && !(status.st_mode & S_IFMT))
			return true;
	}
	return false;
}

static bool waits_for_events(long call, uint64_t first, uint64_t second)
{
	switch (call) {
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return polls_an_eventfd(first, second);
#ifdef SYS_poll
	case SYS_select:
#endif
	case SYS_pselect6:
		return first;
#ifdef SYS_poll
	case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
	case SYS_epoll_pwait2:
#endif
	case SYS_epoll_pwait:
		return true;
	default:
		return false;
	}
}

struct task_wait task_wait(pid_t thread)
{
	char path[64], text[64] = "", *arguments;
	uint64_t first;
	long call;
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	fd = (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		raw_read(fd, text, sizeof(text) - 1);
		raw_close(fd);
	}
	call = strtol(text, &arguments, 10);
	if (arguments == text) /* it runs */
		return (struct task_wait){ WAITS_FOR_OTHER, 0 };
	first = strtoull(arguments, &arguments, 16);
	if (call == SYS_futex)
		return (struct task_wait){ WAITS_FOR_FUTEX, first };
	return (struct task_wait){ waits_for_events(call, first, strtoull(arguments, NULL, 16))
					   ? WAITS_FOR_EVENTS
					   : WAITS_FOR_OTHER,
				   0 };
}
