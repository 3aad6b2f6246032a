/* DEVICE_REMOVAL. Each role prints "ready", and the test then removes the device. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "cases.h"
#include "cm.h"
#include "common/rendezvous.h"

static struct rdma_cm_id *create_on(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id;

	CHECK_OK(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

static struct rdma_cm_id *bound_on(struct rdma_event_channel *channel, const char *address)
{
	struct rdma_cm_id *id = create_on(channel);

	CHECK_OK(rdma_bind_addr(id, cm_address(address, 0)));
	return id;
}

static void await_fatal_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	puts("ready");
	do {
		CHECK(readable_within(context->async_fd, PATIENCE_SECONDS * 1000));
		CHECK_OK(ibv_get_async_event(context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
}

static void expect_removal(struct rdma_cm_id *id)
{
	CHECK(EVENT_OK(id->channel, RDMA_CM_EVENT_DEVICE_REMOVAL).is.id == id);
}

static void destroy(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	CHECK_OK(rdma_destroy_id(id));
}

static struct rdma_cm_id *unaccepted_request(struct rdma_cm_id *listener, const char *address)
{
	struct rdma_cm_id *client = cm_client(RDMA_PS_TCP, address, cm_port(listener));

	CHECK_OK(rdma_connect(client, NULL));
	return EVENT_OK(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).is.id;
}

struct rdma_event_channel *remove_every_kind(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);
	struct rdma_event_channel *channel = pair.listener->channel;
	struct rdma_cm_id *bound_last = create_on(channel), *withdrawn = bound_on(channel, address);
	struct rdma_cm_id *moved_in = cm_bound(RDMA_PS_TCP, address, 0);
	struct rdma_cm_id *moved_out = bound_on(channel, address);
	struct rdma_cm_id *silent[] = { create_on(channel), bound_on(channel, "0.0.0.0"),
					unaccepted_request(pair.listener, address) };
	struct rdma_cm_id *removed[] = { pair.listener, pair.server, moved_in, bound_last };

	CHECK_OK(rdma_listen(silent[1], 0));
	destroy(bound_on(channel, address));
	CHECK_OK(rdma_migrate_id(moved_in, channel));
	CHECK_OK(rdma_migrate_id(moved_out, pair.client->channel));
	CHECK_OK(rdma_bind_addr(bound_last, cm_address(address, 0)));
	CHECK_OK(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	await_fatal_event(pair.client->verbs);

	destroy(withdrawn);
	for (size_t i = 0; i < ARRAY_SIZE(removed); i++)
		expect_removal(removed[i]);
	expect_removal(pair.client);
	expect_removal(moved_out);
	CHECK_FAILS(rdma_listen(bound_last, 0), -1, ENXIO);
	CHECK_FAILS(rdma_bind_addr(silent[0], cm_address(address, 0)), -1, ENODEV);
	for (size_t i = 0; i < ARRAY_SIZE(removed); i++)
		destroy(removed[i]);
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		destroy(silent[i]);
	return channel;
}

void role_removal_polled(const char *address, int count)
{
	struct rdma_cm_id *wildcard = cm_listener(RDMA_PS_TCP, "0.0.0.0", 0);
	struct rdma_event_channel *channel = remove_every_kind(address);
	struct rdma_cm_event *event;

	CHECK(!readable_within(channel->fd, 0));
	CHECK_FAILS(rdma_get_cm_event(channel, &event), -1, EAGAIN);
	rdma_destroy_event_channel(channel);

	/* A channel with no identifier on the device is told once, by an error. */
	CHECK_FAILS(rdma_get_cm_event(wildcard->channel, &event), -1, ENODEV);
	CHECK(!readable_within(wildcard->channel->fd, 0));
	destroy(wildcard);
}

/* The descriptor stays readable, so EAGAIN would make an event loop spin. */
void role_removal_after_crash(const char *address, int count)
{
	struct rdma_event_channel *channel = remove_every_kind(address);
	struct rdma_cm_event *event;

	CHECK_FAILS(rdma_get_cm_event(channel, &event), -1, ENODEV);
}

static void ignore_signal(int number)
{
}

void role_removal_blocked(const char *address, int count)
{
	const struct timeval interval = { .tv_usec = CM_SETTLE_MS * 1000L };
	struct cm_pair pair = cm_pair_connect(address);
	struct rdma_cm_event *event;

	puts("ready");
	CHECK_OK(rdma_get_cm_event(pair.client->channel, &event));
	CHECK(event->event == RDMA_CM_EVENT_DEVICE_REMOVAL && event->id == pair.client);
	CHECK_OK(rdma_ack_cm_event(event));
	destroy(pair.server);

	/* With nothing more to report, the call waits. */
	CHECK_OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal }, NULL));
	CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL));
	CHECK_FAILS(rdma_get_cm_event(pair.client->channel, &event), -1, EINTR);
	CHECK_OK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	destroy(pair.client);
}

/* Events from before the removal come first. */
void role_removal_unread(const char *address, int count)
{
	struct cm_pair pair = cm_pair_connect(address);
	struct rdma_event_channel *channel = pair.server->channel;

	CHECK_OK(rdma_disconnect(pair.client));
	CHECK(readable_within(channel->fd, PATIENCE_SECONDS * 1000));
	for (int i = 0; i < count; i++)
		CHECK_OK(rdma_resolve_addr(create_on(channel), NULL, cm_address(address, 7471),
					   2000));
	await_fatal_event(pair.client->verbs);

	EVENT_OK(channel, RDMA_CM_EVENT_DISCONNECTED);
	/* librdmacm turns ADDR_RESOLVED into this when it cannot query the identifier. */
	for (int i = 0; i < count; i++)
		EVENT(channel, RDMA_CM_EVENT_ADDR_ERROR, -1);
	expect_removal(pair.listener);
	expect_removal(pair.server);
	for (int i = 0; i < count; i++)
		destroy(EVENT_OK(channel, RDMA_CM_EVENT_DEVICE_REMOVAL).is.id);
	CHECK(!readable_within(channel->fd, 0));
}
