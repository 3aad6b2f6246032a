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
/* For one who has read a count from the descriptor. Returns false if its event was withdrawn. */
bool event_queue_take(struct event_queue *queue, uint64_t *element, uint32_t *type);
