#include "monitor.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/adapter.h"
#include "common/check.h"

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1 /* Linux 5.11 */
#endif

static int fd = -1;

static void handle(const struct uffd_msg *message)
{
	struct uffdio_range range = { message->arg.remove.start,
				      message->arg.remove.end - message->arg.remove.start };

	CHECK(message->event != UFFD_EVENT_PAGEFAULT);
	if (message->event == UFFD_EVENT_REMOVE)
		CHECK_OK(ioctl(fd, UFFDIO_UNREGISTER, &range));
}

/* The thread that caused an event waits until it is read. */
static void *read_events(void *scratch)
{
	struct uffd_msg message;

	while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1) == 1) {
		CHECK_OK(madvise(scratch, 1, MADV_DONTNEED)); /* as any free() may */
		if (read(fd, &message, sizeof(message)) == sizeof(message))
			handle(&message);
	}
	return NULL;
}

static void start(void)
{
	struct uffdio_api api = { .api = UFFD_API,
				  .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
					      UFFD_FEATURE_EVENT_REMAP };
	pthread_t thread;

	fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
	CHECK_OK(ioctl(fd, UFFDIO_API, &api));
	CHECK_OK(pthread_create(&thread, NULL, read_events, pages_map(1)));
}

void monitor_watch(void *pages, size_t length)
{
	struct uffdio_register request = { .range = { (uintptr_t)pages, length },
					   .mode = UFFDIO_REGISTER_MODE_MISSING };

	if (fd < 0)
		start();
	CHECK_OK(ioctl(fd, UFFDIO_REGISTER, &request));
}
