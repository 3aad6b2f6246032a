#include "daemon/loop.h"

#include <sys/epoll.h>

#include "base/fd.h"

int loop_open(struct loop *loop)
{
	loop_update_time(loop);
	loop->epoll_fd = fd_own(epoll_create1(EPOLL_CLOEXEC));
	return loop->epoll_fd < 0 ? loop->epoll_fd : 0;
}

static int control(struct loop *loop, int operation, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(loop->epoll_fd, operation, watch->fd, &event) ? -errno : 0;
}

int loop_add(struct loop *loop, struct watch *watch, uint32_t events)
{
	return control(loop, EPOLL_CTL_ADD, watch, events);
}

void loop_change(struct loop *loop, struct watch *watch, uint32_t events)
{
	control(loop, EPOLL_CTL_MOD, watch, events);
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	control(loop, EPOLL_CTL_DEL, watch, 0);
}

void loop_update_time(struct loop *loop)
{
	loop->now = clock_now();
}

struct watch *loop_wait(struct loop *loop, uint64_t deadline, uint32_t *events)
{
	uint64_t wait = min_u64(deadline - min_u64(deadline, loop->now), 60 * SECOND);
	struct epoll_event event;
	/* One event at a time, since a handler may free what another event points to. */
	int ready = epoll_wait(loop->epoll_fd, &event, 1,
			       (int)((wait + MILLISECOND - 1) / MILLISECOND));

	loop_update_time(loop);
	if (ready <= 0)
		return NULL;
	*events = event.events;
	return event.data.ptr;
}
