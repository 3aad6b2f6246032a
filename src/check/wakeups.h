/* The check `lost-wakeup`: a sleep on a CQ that held completions when it was armed. */
#pragma once

#include "check/watch.h"

void wakeups_before_arming(struct cq_object *cq);
void wakeups_after_arming(struct cq_object *cq, bool solicited_only);
void wakeups_after_poll(struct cq_object *cq);
void wakeups_forget(struct cq_object *cq);
/* The thread is about to read the channel by this descriptor. */
void wakeups_check_read(const struct event_queue *channel, int fd);
/* Finds a thread that still sleeps. `now` is NEVER at the program's end. Needs process.lock. */
void wakeups_check_sleepers(struct process *process, uint64_t now);
