/* The event loop: descriptors, and the time at which the daemon last woke. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* A descriptor in the loop. Its owner embeds it. */
struct watch {
	int fd;
	void (*ready)(struct watch *watch, uint32_t events);
};

struct loop {
	int epoll_fd;
	uint64_t now;
};

int loop_open(struct loop *loop);
int loop_add(struct loop *loop, struct watch *watch, uint32_t events);
void loop_change(struct loop *loop, struct watch *watch, uint32_t events);
void loop_remove(struct loop *loop, struct watch *watch);
void loop_update_time(struct loop *loop);
/* Returns a watch that is ready, or NULL at the deadline. Updates the time. */
struct watch *loop_wait(struct loop *loop, uint64_t deadline, uint32_t *events);
