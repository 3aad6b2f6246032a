#include "base/task.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"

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

uint64_t task_namespace(void)
{
	struct stat namespace;
	char self[16] = "";

	raw_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", self, sizeof(self) - 1);
	if (strtol(self, NULL, 10) != getpid() || stat("/proc/thread-self/ns/pid", &namespace))
		return 0;
	return namespace.st_ino;
}
