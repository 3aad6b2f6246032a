/* The descriptors of completion channels and of asynchronous events. */
#pragma once

#include "progress/events.h"
#include "uapi/file.h"

/* Returns the program's descriptor, and lends the queue for as long as that is open. */
int event_file_create(struct process *process, bool completions, struct event_queue **queue);
/* The queue of a completion channel, with a reference, or NULL. */
struct event_queue *event_file_find_channel(int fd);
