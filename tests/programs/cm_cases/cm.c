#include "cm.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "common/rendezvous.h"
#include "traffic.h"

#define RESOLVE_MS 2000

struct cm_event cm_next_event(struct rdma_event_channel *channel)
{
	struct cm_event copy = { 0 };
	struct rdma_cm_event *event;

	CHECK(readable_within(channel->fd, PATIENCE_SECONDS * 1000));
	CHECK_OK(rdma_get_cm_event(channel, &event));
	copy.is = *event;
	if (event->param.conn.private_data_len)
		memcpy(copy.data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	CHECK_OK(rdma_ack_cm_event(event));
	return copy;
}

struct cm_event cm_expect(const char *file, int line, struct rdma_event_channel *channel,
			  enum rdma_cm_event_type type, int status)
{
	struct cm_event event;

	check_context("the wait for %s at %s:%d", rdma_event_str(type), file, line);
	event = cm_next_event(channel);
	check_context("%s", "");
	if (event.is.event != type || event.is.status != status)
		check_fail(file, line, "got %s with status %d, not %s with status %d",
			   rdma_event_str(event.is.event), event.is.status, rdma_event_str(type),
			   status);
	return event;
}

struct sockaddr *cm_address(const char *text, uint16_t port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *info;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	CHECK_OK(getaddrinfo(text, service, &hints, &info));
	return info->ai_addr;
}

uint16_t cm_port(struct rdma_cm_id *id)
{
	return ntohs(rdma_get_src_port(id));
}

int cm_set_option(struct rdma_cm_id *id, int name, int value)
{
	uint8_t byte = value;

	if (name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT)
		return rdma_set_option(id, RDMA_OPTION_ID, name, &byte, sizeof(byte));
	return rdma_set_option(id, RDMA_OPTION_ID, name, &value, sizeof(value));
}

struct rdma_cm_id *cm_create(enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	CHECK_OK(rdma_create_id(NOT_NULL(rdma_create_event_channel()), &id, NULL, space));
	return id;
}

struct rdma_cm_id *cm_bound(enum rdma_port_space space, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = cm_create(space);

	CHECK_OK(rdma_bind_addr(id, cm_address(address, port)));
	return id;
}

struct rdma_cm_id *cm_listener(enum rdma_port_space space, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = cm_bound(space, address, port);

	CHECK_OK(rdma_listen(id, 0));
	return id;
}

void cm_resolve(struct rdma_cm_id *id, const char *address, uint16_t port)
{
	CHECK_OK(rdma_resolve_addr(id, NULL, cm_address(address, port), RESOLVE_MS));
	EVENT_OK(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK_OK(rdma_resolve_route(id, RESOLVE_MS));
	EVENT_OK(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct rdma_cm_id *cm_client(enum rdma_port_space space, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = cm_create(space);

	cm_resolve(id, address, port);
	traffic_prepare(id);
	return id;
}

struct cm_event cm_take_request(struct rdma_cm_id *listener)
{
	struct cm_event request = EVENT_OK(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);

	CHECK(request.is.listen_id == listener);
	traffic_prepare(request.is.id);
	return request;
}

struct cm_pair cm_pair_prepare(enum rdma_port_space space, const char *address)
{
	struct cm_pair pair = { .listener = cm_listener(space, address, 0) };

	pair.client = cm_client(space, address, cm_port(pair.listener));
	return pair;
}

void cm_pair_accept(struct cm_pair *pair)
{
	if (!pair->server)
		pair->server = cm_take_request(pair->listener).is.id;
	CHECK_OK(rdma_accept(pair->server, NULL));
	EVENT_OK(pair->client->channel, RDMA_CM_EVENT_ESTABLISHED);
	EVENT_OK(pair->server->channel, RDMA_CM_EVENT_ESTABLISHED);
}

struct cm_pair cm_pair_connect(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);

	CHECK_OK(rdma_connect(pair.client, NULL));
	cm_pair_accept(&pair);
	return pair;
}
