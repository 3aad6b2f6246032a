/* Roles for a test that breaks a cluster, or unplugs a device and plugs it in. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "cases.h"
#include "cm.h"
#include "common/rendezvous.h"
#include "traffic.h"

static struct rdma_cm_id *tell_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event event = cm_next_event(channel).is;

	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		traffic_prepare(event.id);
		CHECK_OK(rdma_accept(event.id, NULL));
	}
	printf("%s %d\n", rdma_event_str(event.event), event.status);
	return event.id;
}

/* Prints each event. A line of input disconnects the latest identifier, and its end ends this. */
static void narrate(struct rdma_cm_id *id)
{
	struct pollfd sources[] = { { id->channel->fd, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	char line[64];

	while (poll(sources, ARRAY_SIZE(sources), -1) > 0) {
		if (sources[0].revents)
			id = tell_event(id->channel);
		else if (read(STDIN_FILENO, line, sizeof(line)) > 0)
			CHECK_OK(rdma_disconnect(id));
		else
			return;
	}
}

void role_narrate_server(const char *address, int count)
{
	struct rdma_cm_id *listener = cm_listener(RDMA_PS_TCP, address, SERVICE_PORT);

	puts("listening");
	narrate(listener);
}

void role_narrate_client(const char *address, int count)
{
	struct rdma_cm_id *id = cm_client(RDMA_PS_TCP, address, SERVICE_PORT);

	CHECK_OK(rdma_connect(id, NULL));
	puts("connecting");
	narrate(id);
}

static int count_devices(void)
{
	int count = 0;

	ibv_free_device_list(NOT_NULL(ibv_get_device_list(&count)));
	return count;
}

/* The wildcard listener outlasts the device, and serves the new one. */
void role_replug(const char *address, int count)
{
	struct cm_pair pair = { .listener = cm_listener(RDMA_PS_TCP, "0.0.0.0", 0) };
	struct ibv_context *old = cm_bound(RDMA_PS_TCP, address, 0)->verbs;
	struct rdma_event_channel *channel = remove_every_kind(address);

	CHECK(!readable_within(channel->fd, 0) && !readable_within(pair.listener->channel->fd, 0));
	CHECK_REFUSED(ibv_alloc_pd(old), EIO);
	CHECK_EQ(count_devices(), 0);
	puts("removed");
	CHECK_EQ(getchar(), '\n');
	CHECK_EQ(count_devices(), 1);
	CHECK_REFUSED(ibv_alloc_pd(old), EIO);
	pair.client = cm_client(RDMA_PS_TCP, address, cm_port(pair.listener));
	CHECK(pair.client->verbs != old);
	CHECK_OK(rdma_connect(pair.client, NULL));
	cm_pair_accept(&pair);
	traffic_both_ways(pair.client, pair.server);
}
