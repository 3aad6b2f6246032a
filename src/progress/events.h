/*
 * The queues behind completion channels and asynchronous event descriptors.
 *
 * An eventfd counts the events, so that polling and blocking behave as the kernel's do. Destroying
 * an object withdraws its unread events, since libibverbs would follow their pointers.
 */
#pragma once

#include <pthread.h>

#include "base/list.h"

struct event {
	struct list node;
	uint64_t element; /* the program's own pointer, or a port number */
	uint32_t type;
	uint32_t pending;   /* times that it has yet to be read */
	uint32_t *reported; /* counts the reads, for the object's destruction; may be NULL */
	bool allocated;
};

struct event_queue {
	pthread_mutex_t lock;
	struct list events;
	int fd;
	uint32_t references;
	uint32_t readers; /* that may hold a count from the descriptor */
	uint32_t stale;	  /* counts for events that were withdrawn */
};

/* What an object raises its asynchronous events through. */
struct event_source {
	struct event_queue *queue;
	uint64_t element;
	uint32_t reported;
};

/* Returns the program's descriptor. */
int event_queue_create(struct event_queue **queue);
void event_queue_hold(struct event_queue *queue);
void event_queue_put(struct event_queue *queue);

/* Posts an event that its object keeps, without allocating. */
void event_queue_post(struct event_queue *queue, struct event *event);
void event_queue_raise(struct event_queue *queue, uint64_t element, uint32_t type,
		       uint32_t *reported);
void event_queue_withdraw(struct event_queue *queue, const uint32_t *reported);
/* Waits as a read of `fd`, the program's descriptor, would. It is a cancellation point. */
int event_queue_read(struct event_queue *queue, int fd, uint64_t *element, uint32_t *type);

static inline void event_source_raise(struct event_source *source, uint32_t type)
{
	event_queue_raise(source->queue, source->element, type, &source->reported);
}
