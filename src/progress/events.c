#include "progress/events.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/trace.h"
#include "device/verb_names.h"

int event_queue_create(struct event_queue **result)
{
	struct event_queue *queue = calloc(1, sizeof(*queue));
	int fd;

	if (!queue)
		return -ENOMEM;
	fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
	queue->fd = fd < 0 ? -errno : fd_own_duplicate(fd);
	if (queue->fd < 0) {
		int error = queue->fd;

		raw_close(fd);
		free(queue);
		return refuse(-error, "cannot make an event descriptor: %s; raise `ulimit -n`",
			      strerror(-error));
	}
	pthread_mutex_init(&queue->lock, NULL);
	list_init(&queue->events);
	queue->references = 1;
	*result = queue;
	return fd;
}

void event_queue_hold(struct event_queue *queue)
{
	fetch_add(&queue->references, 1);
}

static void drop(struct event *event)
{
	list_remove(&event->node);
	if (event->allocated)
		free(event);
}

void event_queue_put(struct event_queue *queue)
{
	if (!queue || fetch_add(&queue->references, -1) != 1)
		return;
	list_for_each(event, &queue->events, struct event, node)
		drop(event);
	fd_release(&queue->fd);
	free(queue);
}

NOINLINE void event_queue_post(struct event_queue *queue, struct event *event)
{
	pthread_mutex_lock(&queue->lock);
	event->pending++;
	list_append(&queue->events, &event->node);
	pthread_mutex_unlock(&queue->lock);
	eventfd_signal(queue->fd);
}

void event_queue_raise(struct event_queue *queue, uint64_t element, uint32_t type,
		       uint32_t *reported)
{
	struct event *event = malloc(sizeof(*event));

	if (!reported) /* an object's events are traced where their QP is known */
		trace_note(TRACE_EVENT, 0, "event", "%s", async_event_name(type));
	if (!event) {
		log_error("out of memory; an asynchronous event is lost");
		return;
	}
	*event = (struct event){
		.element = element, .type = type, .reported = reported, .allocated = true
	};
	event_queue_post(queue, event);
}

/* The descriptor may be blocking, so this must not race with a reader for a count. */
static void take_back_stale_counts(struct event_queue *queue)
{
	struct pollfd readable = { queue->fd, POLLIN, 0 };
	uint64_t count;

	while (queue->stale && !queue->readers &&
	       raw_syscall(SYS_ppoll, &readable, 1, &(struct timespec){ 0 }, NULL, 0) > 0 &&
	       raw_read(queue->fd, &count, sizeof(count)) > 0)
		queue->stale--;
}

void event_queue_withdraw(struct event_queue *queue, const uint32_t *reported)
{
	pthread_mutex_lock(&queue->lock);
	list_for_each(event, &queue->events, struct event, node) {
		if (event->reported != reported)
			continue;
		queue->stale += event->pending;
		event->pending = 0;
		drop(event);
	}
	take_back_stale_counts(queue);
	pthread_mutex_unlock(&queue->lock);
}

/* For one who has read a count from the descriptor. Returns false if its event was withdrawn. */
static bool take(struct event_queue *queue, uint64_t *element, uint32_t *type)
{
	struct event *event;
	bool found;

	pthread_mutex_lock(&queue->lock);
	event = list_first(&queue->events, struct event, node);
	found = event;
	if (found) {
		*element = event->element;
		*type = event->type;
		if (event->reported)
			++*event->reported;
		if (--event->pending)
			list_move_to_end(&queue->events, &event->node);
		else
			drop(event);
	} else if (queue->stale) {
		queue->stale--;
	}
	pthread_mutex_unlock(&queue->lock);
	return found;
}

static void count_reader(struct event_queue *queue, int change)
{
	pthread_mutex_lock(&queue->lock);
	queue->readers += change;
	take_back_stale_counts(queue);
	pthread_mutex_unlock(&queue->lock);
}

static void stop_reading(void *queue)
{
	count_reader(queue, -1);
}

int event_queue_read(struct event_queue *queue, int fd, uint64_t *element, uint32_t *type)
{
	volatile int error = 0;
	uint64_t count;

	count_reader(queue, 1);
	pthread_cleanup_push(stop_reading, queue);
	/* A real wait on the descriptor obeys O_NONBLOCK, signals and cancellation. */
	do
		if (readv(fd, &(struct iovec){ &count, sizeof(count) }, 1) < 0)
			error = -errno;
	while (!error && !take(queue, element, type));
	pthread_cleanup_pop(true);
	return error;
}
