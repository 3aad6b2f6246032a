/* Who drives a lane: the program, while it polls, or else the thread. */
#include <sys/epoll.h>

#include "base/fd.h"
#include "engine/lane.h"

void lane_update_watch(struct lane *lane)
{
	int fds[] = { lane->link.udp.socket, lane->link.udp.multicast };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			raw_syscall(SYS_epoll_ctl, lane->process->epoll_fd,
				    lane->attended ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, fds[i],
				    &(struct epoll_event){ .events = EPOLLIN });
}

void lane_attend(struct lane *lane)
{
	store_relaxed(&lane->attended, true);
	store_relaxed(&lane->link.header->attention, ATTENTION_POLLING);
	lane_update_watch(lane);
}

void lane_release(struct lane *lane)
{
	if (!lane->attended)
		return;
	store_relaxed(&lane->attended, false);
	lane_update_watch(lane);
	/* Senders write a frame and then read this; we do the reverse. */
	exchange(&lane->link.header->attention, ATTENTION_WATCHING);
	if (link_inbox_waiting(&lane->link))
		lane_progress(lane, NULL);
	else
		lane_transmit(lane);
	if (link_inbox_waiting(&lane->link) || lane->backlogged)
		eventfd_signal(lane->process->wake_fd);
}

void cq_note_armed(struct cq_object *cq, bool armed)
{
	struct lane *home = load_acquire(&cq->home);

	if (home && exchange(&cq->armed, armed) != armed)
		fetch_add(&home->armed_cqs, armed ? 1 : -1);
}
