#include "daemon/call.h"

#include <sys/stat.h>

#include "base/memory.h"

int call_take_fd(struct call *call, unsigned int index)
{
	int fd = call->received->fds[index];

	call->received->fds[index] = -1;
	return fd;
}

void *call_map_fd(const struct call *call, unsigned int index, size_t size)
{
	int fd = call->received->fds[index];
	struct stat status;

	return fstat(fd, &status) || (size_t)status.st_size < size ? NULL : memory_map(fd, 0, size);
}
