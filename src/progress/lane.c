#include "progress/lane.h"

#include <sys/epoll.h>

#include "base/fd.h"

THREAD_LOCAL unsigned int locks_held;

void lane_watch_sockets(struct lane *lane, bool watch)
{
	int fds[2];

	link_wire_fds(&lane->link, fds);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			raw_syscall(SYS_epoll_ctl, lane->engine->epoll_fd,
				    watch ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, fds[i],
				    &(struct epoll_event){ .events = EPOLLIN });
}

NOINLINE void lane_drive(struct lane *lane, enum driver_event event)
{
	struct driver_step step = driver_step(lane->driver, event);

	store_relaxed(&lane->driver, step.next);
	lane->wakes_thread |= step.wakes_thread;
	if (step.watches_sockets || step.unwatches_sockets)
		lane_watch_sockets(lane, step.watches_sockets);
	if (step.publishes)
		link_set_attention(&lane->link, step.attention);
}

void cq_note_armed(struct lane_cq *cq, bool armed)
{
	struct lane *home = load_acquire(&cq->home);

	if (home && exchange(&cq->armed, armed) != armed)
		fetch_add(&home->armed_cqs, armed ? 1 : -1);
}
