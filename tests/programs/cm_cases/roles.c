/* Roles whose peer is another process, or is absent. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"
#include "cm.h"
#include "common/rendezvous.h"
#include "traffic.h"

static struct rdma_cm_id **id_array(int count)
{
	return NOT_NULL(calloc(count, sizeof(struct rdma_cm_id *)));
}

static void accept_all(struct rdma_cm_id *listener, struct rdma_cm_id **ids, int count)
{
	for (int accepted = 0, established = 0; established < count;) {
		struct rdma_cm_event event = cm_next_event(listener->channel).is;

		if (event.event == RDMA_CM_EVENT_ESTABLISHED) {
			established++;
			continue;
		}
		CHECK_EQ(event.event, RDMA_CM_EVENT_CONNECT_REQUEST);
		CHECK(accepted < count);
		ids[accepted++] = event.id;
		traffic_prepare(event.id);
		CHECK_OK(rdma_accept(event.id, NULL));
	}
}

static void await_disconnection(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = EVENT_OK(channel, RDMA_CM_EVENT_DISCONNECTED).is.id;

	/* Destroying the id answers the DREQ, and spares the channel its TIMEWAIT_EXIT. */
	rdma_destroy_qp(id);
	CHECK_OK(rdma_destroy_id(id));
}

void role_serve(const char *address, int count)
{
	struct rdma_cm_id *listener = cm_listener(RDMA_PS_TCP, address, SERVICE_PORT);
	struct rdma_cm_id **ids = id_array(count);

	puts("listening");
	accept_all(listener, ids, count);
	for (int i = 0; i < count; i++) {
		traffic_receive(ids[i], i);
		traffic_send(ids[i], NULL, i);
	}
	puts("exchanged");
	for (int i = 0; i < count; i++)
		await_disconnection(listener->channel);
	free(ids);
}

static struct rdma_cm_id *start_connecting(const char *address)
{
	struct rdma_cm_id *id = cm_client(RDMA_PS_TCP, address, SERVICE_PORT);

	CHECK_OK(rdma_connect(id, NULL));
	return id;
}

/* One after another, so that the server numbers the connections as we do. */
static void run_client(const char *address, int count, bool disconnect)
{
	struct rdma_cm_id **ids = id_array(count);

	for (int i = 0; i < count; i++) {
		ids[i] = start_connecting(address);
		EVENT_OK(ids[i]->channel, RDMA_CM_EVENT_ESTABLISHED);
	}
	for (int i = 0; i < count; i++) {
		traffic_send(ids[i], NULL, i);
		traffic_receive(ids[i], i);
	}
	puts("exchanged");
	for (int i = 0; i < count; i++) {
		if (disconnect)
			CHECK_OK(rdma_disconnect(ids[i]));
		await_disconnection(ids[i]->channel);
	}
	free(ids);
}

void role_connect(const char *address, int count)
{
	run_client(address, count, true);
}

void role_linger(const char *address, int count)
{
	run_client(address, count, false);
}

void role_hold(const char *address, int count)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct cm_pair pair = cm_pair_connect(address);

	NOT_NULL(ibv_create_srq(pair.client->pd, &srq));
	printf("holding pid=%d port=%u client_qp=%u server_qp=%u mr_length=%d\n", getpid(),
	       cm_port(pair.listener), pair.client->qp->qp_num, pair.server->qp->qp_num,
	       CM_BUFFER_BYTES);
	sleep(PATIENCE_SECONDS);
}

void role_rejected(const char *address, int count)
{
	EVENT(start_connecting(address)->channel, RDMA_CM_EVENT_REJECTED,
	      REJECT_INVALID_SERVICE_ID);
}

void role_unreachable(const char *address, int count)
{
	EVENT(start_connecting(address)->channel, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

void role_unresolved(const char *address, int count)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);

	CHECK_OK(rdma_resolve_addr(id, NULL, cm_address(address, SERVICE_PORT), 2000));
	EVENT(id->channel, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
}

void role_unroutable(const char *address, int count)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);

	CHECK_FAILS(rdma_resolve_addr(id, NULL, cm_address(address, SERVICE_PORT), 2000), -1,
		    count);
	CHECK(!readable_within(id->channel->fd, 0));
}

/* Once from any address, and once from the address that this chose. */
void role_hop_limit(const char *address, int count)
{
	struct rdma_cm_id *unbound = cm_create(RDMA_PS_TCP), *bound = cm_create(RDMA_PS_TCP);
	struct sockaddr_in6 source;

	cm_resolve(unbound, address, SERVICE_PORT);
	CHECK_EQ(unbound->route.path_rec->hop_limit, count);
	source = unbound->route.addr.src_sin6;
	source.sin6_port = 0;
	CHECK_OK(rdma_bind_addr(bound, (struct sockaddr *)&source));
	cm_resolve(bound, address, SERVICE_PORT);
	CHECK_EQ(bound->route.path_rec->hop_limit, count);
}
