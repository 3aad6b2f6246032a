/* Event channels as file descriptors, and what becomes of them in a forked child. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"
#include "cm.h"
#include "common/rendezvous.h"
#include "common/work.h"
#include "traffic.h"

#define PATIENCE_MS (PATIENCE_SECONDS * 1000)

static void cause_event(struct rdma_cm_id *id, const char *address)
{
	CHECK_OK(rdma_resolve_addr(id, NULL, cm_address(address, 7471), PATIENCE_MS));
}

static struct rdma_cm_id *with_event_pending(const char *address)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);

	CHECK(!readable_within(id->channel->fd, 0));
	cause_event(id, address);
	CHECK(readable_within(id->channel->fd, PATIENCE_MS));
	return id;
}

static void with_poll(const char *address)
{
	struct rdma_cm_id *id = with_event_pending(address);

	CHECK(readable_within(id->channel->fd, 0));
	EVENT_OK(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!readable_within(id->channel->fd, 0));
}

static void with_epoll(const char *address)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);
	int epoll = epoll_create1(0);

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, id->channel->fd, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	cause_event(id, address);
	CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	EVENT_OK(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	CHECK_OK(rdma_resolve_route(id, PATIENCE_MS));
	CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	EVENT_OK(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void nonblocking(const char *address)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);
	struct rdma_cm_event *event;

	CHECK_OK(fcntl(id->channel->fd, F_SETFL, O_NONBLOCK));
	CHECK_FAILS(rdma_get_cm_event(id->channel, &event), -1, EAGAIN);
	cause_event(id, address);
	EVENT_OK(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK_FAILS(rdma_get_cm_event(id->channel, &event), -1, EAGAIN);
}

static void destroy_withdraws_events(const char *address)
{
	struct rdma_cm_id *id = with_event_pending(address);
	int fd = id->channel->fd;

	CHECK_OK(rdma_destroy_id(id));
	CHECK(!readable_within(fd, 0));
}

static void migrate(const char *address)
{
	struct rdma_event_channel *new = NOT_NULL(rdma_create_event_channel());
	struct rdma_cm_id *id = with_event_pending(address);
	struct rdma_event_channel *old = id->channel;

	CHECK_OK(rdma_migrate_id(id, new));
	CHECK(!readable_within(old->fd, 0));
	CHECK(EVENT_OK(new, RDMA_CM_EVENT_ADDR_RESOLVED).is.id == id);
	rdma_destroy_event_channel(old);
	CHECK_OK(rdma_resolve_route(id, PATIENCE_MS));
	EVENT_OK(new, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void send_to_self(int gid_index)
{
	struct adapter *adapter = adapter_open(NULL, gid_index);
	struct endpoint *self = endpoint_create(adapter, endpoint_defaults(IBV_QPT_RC));
	struct ibv_send_wr wr = work_request(self, IBV_WR_SEND, NULL);

	endpoint_connect(self, endpoint_address(self));
	CHECK_OK(work_receive(self, 0, NULL, 0));
	CHECK_OK(work_post(self, &wr));
	SUCCESS(self->recv_cq);
}

static void forked_child(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);
	int gid_index = traffic_query(pair.client).ah_attr.grh.sgid_index, status;
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child) {
		send_to_self(gid_index);
		_exit(0);
	}
	WAIT_UNTIL(waitpid(child, &status, WNOHANG) == child);
	CHECK_OK(status);
	/* The child's exit must not end its parent's connection. */
	CHECK(!readable_within(pair.server->channel->fd, CM_SETTLE_MS));
	traffic_both_ways(pair.client, pair.server);
}

#define RACING_THREADS 8
#define RACING_PROCESSES 60

struct racer {
	pthread_t thread;
	const char *address;
	int delay_us;
};

static void *resolve_after_delay(void *argument)
{
	const struct racer *racer = argument;
	struct rdma_cm_id *id;

	usleep(racer->delay_us);
	id = cm_create(RDMA_PS_TCP);
	cm_resolve(id, racer->address, 7471);
	CHECK(id->verbs && id->route.num_paths == 1 && rdma_get_dst_port(id) == htons(7471));
	return NULL;
}

static void race_threads(const char *address, int spacing_us)
{
	struct racer racers[RACING_THREADS];

	for (int i = 0; i < RACING_THREADS; i++) {
		racers[i] = (struct racer){ .address = address, .delay_us = i * spacing_us };
		CHECK_OK(pthread_create(&racers[i].thread, NULL, resolve_after_delay, &racers[i]));
	}
	for (int i = 0; i < RACING_THREADS; i++)
		CHECK_OK(pthread_join(racers[i].thread, NULL));
}

/* While one thread is in librdmacm's set-up, the others use a different set of commands. */
static void first_use_by_threads(const char *address)
{
	for (int i = 0; i < RACING_PROCESSES; i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			race_threads(address, i % 20 * 50);
			_exit(0);
		}
		CHECK_EQ(waitpid(child, &status, 0), child);
		CHECK_OK(status);
	}
}

void role_watch(const char *address, int count)
{
	struct ibv_context *context = cm_bound(RDMA_PS_TCP, address, 0)->verbs;
	struct ibv_async_event event;

	puts("watching");
	while (readable_within(context->async_fd, PATIENCE_MS)) {
		CHECK_OK(ibv_get_async_event(context, &event));
		printf("port %d: %s\n", event.element.port_num,
		       ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
}

const struct cm_case event_cases[] = {
	{ "poll", with_poll },
	{ "epoll", with_epoll },
	{ "nonblocking", nonblocking },
	{ "destroy-withdraws-events", destroy_withdraws_events },
	{ "migrate", migrate },
	{ "fork", forked_child },
	{ "first-use-by-threads", first_use_by_threads },
	{ 0 },
};
