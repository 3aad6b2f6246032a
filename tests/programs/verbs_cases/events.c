#include "events.h"

#include <fcntl.h>

void await_readable(int fd)
{
	CHECK(readable_within(fd, PATIENCE_SECONDS * 1000));
}

bool stays_quiet(int fd)
{
	return !readable_within(fd, 20);
}

void make_nonblocking(int fd)
{
	CHECK_OK(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
}

void expect_event(enum ibv_event_type type, const void *element)
{
	struct ibv_async_event event;

	if (!readable_within(the_context()->async_fd, PATIENCE_SECONDS * 1000))
		FAIL("waited in vain for the event \"%s\"", ibv_event_type_str(type));
	CHECK_OK(ibv_get_async_event(the_context(), &event));
	if (event.event_type != type)
		FAIL("the event is \"%s\", not \"%s\"", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	CHECK((void *)event.element.qp == element);
	ibv_ack_async_event(&event);
}

void expect_cq_event(struct ibv_cq *cq)
{
	struct ibv_cq *source;
	void *context;

	await_readable(cq->channel->fd);
	CHECK_OK(ibv_get_cq_event(cq->channel, &source, &context));
	CHECK(source == cq && context == cq->cq_context);
	ibv_ack_cq_events(cq, 1);
}

struct ibv_cq *channel_cq(void)
{
	struct ibv_comp_channel *channel = NOT_NULL(ibv_create_comp_channel(the_context()));

	return NOT_NULL(ibv_create_cq(the_context(), 64, channel, channel, 0));
}
