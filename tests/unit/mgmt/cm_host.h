/* A connection manager on a made-up host, and a program's calls to it. The fuzzers use it too. */
#pragma once

#undef NDEBUG /* the assertions here make the calls */
#include <assert.h>
#include <stdlib.h>

#include "mgmt/cm_command.h"
#include "mgmt/cm_connect.h"
#include "mgmt/cm_id.h"
#include "mgmt/cm_query.h"
#include "mgmt/cm_receive.h"

#define HOST_CHANNELS 2
#define OUTBOX_SIZE 64
#define SERVICE_PORT 7471
#define ROUTE_HOP_LIMIT 23
/* The last bytes of the addresses that have no route, and a route that no device serves. */
#define NO_ROUTE 254
#define NO_DEVICE 255
#define UID(handle) (0x1000 + (uint64_t)(handle))

struct sent_mad {
	struct flow flow;
	uint8_t mad[MAD_SIZE];
};

struct host_channel {
	struct cm_channel channel;
	bool readable;
};

struct cm_host {
	struct cm cm;
	struct state state;
	struct host_channel channels[HOST_CHANNELS];
	struct cm_channel *channel;	     /* that the calls below use */
	struct sent_mad outbox[OUTBOX_SIZE]; /* what does not fit is lost */
	uint32_t waiting, sent;
	int neighbour;					/* what a search for any next hop returns */
	enum connection_fault faults[CONNECTION_STEPS]; /* each happens once */
	uint32_t steps;
	union {
		struct rdma_ucm_create_id_resp created;
		struct rdma_ucm_event_resp event;
		struct ib_uverbs_qp_attr qp_attr;
		struct rdma_ucm_query_route_resp route;
		struct rdma_ucm_query_addr_resp addresses;
		uint8_t bytes[CM_MAX_RESPONSE];
	} out;
	struct cm_reply reply;
};

static inline union ibv_gid gid_of(const char *text)
{
	union ibv_gid gid = { 0 };

	gid_parse(text, &gid);
	return gid;
}

static inline union ip_address address_at(const char *text, uint16_t port)
{
	union ibv_gid gid = gid_of(text);
	union ip_address address = { .v6 = { 0 } };

	gid_to_sockaddr(&gid, port, &address);
	return address;
}

static inline void host_on_send(struct cm *cm, unsigned int device, const struct flow *flow,
				const uint8_t mad[MAD_SIZE])
{
	struct cm_host *host = container_of(cm, struct cm_host, cm);

	assert(device < host->state.device_count);
	host->sent++;
	if (host->waiting == OUTBOX_SIZE)
		return;
	host->outbox[host->waiting].flow = *flow;
	memcpy(host->outbox[host->waiting++].mad, mad, MAD_SIZE);
}

/* It names no source, so the manager picks one. */
static inline int host_on_route(struct cm *cm, struct cm_route *route)
{
	if (route->destination.raw[15] == NO_ROUTE)
		return -ENETUNREACH;
	if (route->destination.raw[15] != NO_DEVICE)
		route->device = 0;
	route->hop_limit = ROUTE_HOP_LIMIT;
	return 0;
}

static inline int host_on_neighbour(struct cm *cm, unsigned int device, const struct flow *flow)
{
	return container_of(cm, struct cm_host, cm)->neighbour;
}

static inline bool host_has_address(struct cm *cm, const union ibv_gid *address)
{
	return address->raw[15] == NO_DEVICE;
}

static inline enum connection_fault host_draw_fault(struct cm *cm, enum connection_step step,
						    unsigned int device, const union ibv_gid *peer)
{
	struct cm_host *host = container_of(cm, struct cm_host, cm);
	enum connection_fault fault = host->faults[step];

	host->faults[step] = CONNECTION_UNHARMED;
	host->steps++;
	return fault;
}

static inline void host_on_readable(struct cm_channel *channel, bool readable)
{
	struct host_channel *ours = container_of(channel, struct host_channel, channel);

	assert(ours->readable != readable);
	ours->readable = readable;
}

static inline struct cm_host *host_create(const char *ipv4, const char *ipv6)
{
	static const struct cm_ops ops = { host_on_send,      host_on_route, host_on_readable,
					   host_on_neighbour, NULL,	     host_has_address,
					   host_draw_fault };
	struct cm_host *host = aligned_alloc(_Alignof(struct cm_host), sizeof(*host));
	struct device *device = host->state.devices;

	memset(host, 0, sizeof(*host));
	host->state.device_count = 1;
	strcpy(device->name, "uroce0");
	device->form = FORM_NETDEV;
	device->mtu = IBV_MTU_1024;
	device->gids[device->gids_used++].gid = gid_of(ipv4);
	device->gids[device->gids_used++].gid = gid_of(ipv6);
	device->guid = device->gids[0].gid.global.interface_id;
	cm_init(&host->cm, &ops, &host->state, device->guid);
	for (uint32_t i = 0; i < HOST_CHANNELS; i++)
		cm_open_channel(&host->channels[i].channel, i, 0);
	host->channel = &host->channels[0].channel;
	return host;
}

static inline void host_advance(struct cm_host *host, uint64_t time)
{
	uint64_t end = host->cm.now + time;

	while (cm_deadline(&host->cm) <= end) {
		host->cm.now = cm_deadline(&host->cm);
		cm_expire(&host->cm);
	}
	host->cm.now = end;
}

/* Ends the program, checks that time leaves nothing of it, and starts afresh. */
static inline void host_reset(struct cm_host *host)
{
	struct cm *cm = &host->cm;

	for (unsigned int i = 0; i < HOST_CHANNELS; i++) {
		cm_close_channel(cm, &host->channels[i].channel);
		assert(!host->channels[i].readable);
	}
	host_advance(host, 10 * SECOND);
	assert(!cm->id_count && !cm->abandoned && cm_deadline(cm) == NEVER);
	cm->now = cm->handles_used = cm->next_handle = host->waiting = host->sent = 0;
	cm->silenced_count = 0;
	cm->seed = host->state.devices[0].guid;
	host->channel = &host->channels[0].channel;
}

static inline struct sent_mad host_take_sent(struct cm_host *host, uint32_t index)
{
	struct sent_mad sent = host->outbox[index];

	assert(index < host->waiting);
	memmove(&host->outbox[index], &host->outbox[index + 1],
		(--host->waiting - index) * sizeof(sent));
	return sent;
}

static inline int host_write(struct cm_host *host, const void *command, size_t length)
{
	struct reason reason;
	struct cm_reply *reply = &host->reply;
	int error = cm_command(&host->cm, host->channel, command, length, reply, &reason);

	assert(error <= 0 && reply->length <= CM_MAX_RESPONSE && !(error && reply->length));
	assert(reply->record_count <= ARRAY_SIZE(reply->records));
	for (uint32_t i = 0; i < reply->record_count; i++)
		assert(cm_id_find(&host->cm, reply->records[i].handle)->channel);
	memcpy(&host->out, reply->response, sizeof(reply->response));
	return error;
}

/* Sees each command of the calls below, if set. */
static void (*host_spy)(const void *command, size_t length);

static inline int host_call(struct cm_host *host, uint32_t number, const void *in, size_t size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		uint8_t in[512];
	} command = { .header = { number, size, CM_MAX_RESPONSE } };

	memcpy(command.in, in, size);
	if (host_spy)
		host_spy(&command, sizeof(command.header) + size);
	return host_write(host, &command, sizeof(command.header) + size);
}

#define CALL(host, number, type, ...)                                                        \
	host_call(host, RDMA_USER_CM_CMD_##number, &(struct rdma_ucm_##type){ __VA_ARGS__ }, \
		  sizeof(struct rdma_ucm_##type))

/* Returns NULL if there is none. The next call overwrites it. */
static inline const struct rdma_ucm_event_resp *host_event(struct cm_host *host)
{
	return CALL(host, GET_EVENT, get_event, 0) ? NULL : &host->out.event;
}

static inline uint32_t host_create_id(struct cm_host *host, uint16_t space)
{
	assert(!CALL(host, CREATE_ID, create_id, .uid = 1, .ps = space));
	return host->out.created.id;
}

/* The long form of an address, which BIND, RESOLVE_ADDR and JOIN_MCAST take. */
static inline struct __kernel_sockaddr_storage storage_at(const char *text, uint16_t port)
{
	union ip_address address = address_at(text, port);
	struct __kernel_sockaddr_storage storage = { 0 };

	memcpy(&storage, &address, sizeof(address));
	return storage;
}

static inline uint16_t size_of_address(const char *text)
{
	return strchr(text, ':') ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
}

static inline int host_resolve(struct cm_host *host, uint32_t id, const char *address)
{
	return CALL(host, RESOLVE_ADDR, resolve_addr, .id = id,
		    .dst_size = size_of_address(address),
		    .dst_addr = storage_at(address, SERVICE_PORT));
}

static inline int host_write_event(struct cm_host *host, uint32_t id, enum cm_event_type type,
				   int status, uint64_t argument)
{
	struct cm_write_event in = { id, 0, type, status, argument };

	return host_call(host, CM_CMD_WRITE_CM_EVENT, &in, sizeof(in));
}

static inline uint32_t host_bound(struct cm_host *host, uint16_t space, const char *address,
				  uint16_t port)
{
	uint32_t id = host_create_id(host, space);

	assert(!CALL(host, BIND_IP, bind_ip, .addr = address_at(address, port).v6, .id = id));
	return id;
}

static inline uint32_t host_listen(struct cm_host *host, uint16_t space, const char *address,
				   uint32_t backlog)
{
	uint32_t id = host_bound(host, space, address, SERVICE_PORT);

	assert(!CALL(host, LISTEN, listen, .id = id, .backlog = backlog));
	return id;
}

/* The private data is the QP number's low byte. */
static inline struct rdma_ucm_conn_param offer(uint32_t qpn)
{
	return (struct rdma_ucm_conn_param){ .qp_num = qpn,
					     .private_data = { (uint8_t)qpn },
					     .private_data_len = 1,
					     .responder_resources = 4,
					     .initiator_depth = 2,
					     .retry_count = 5,
					     .rnr_retry_count = 6,
					     .valid = 1 };
}

/* No other event may be waiting on the channel. */
static inline uint32_t host_connect(struct cm_host *host, uint16_t space, const char *server,
				    uint32_t qpn)
{
	uint32_t id = host_bound(host, space, strchr(server, ':') ? "::" : "0.0.0.0", 0);

	assert(!CALL(host, RESOLVE_IP, resolve_ip, .dst_addr = address_at(server, SERVICE_PORT).v6,
		     .id = id));
	assert(host_event(host)->event == EVENT_ADDR_RESOLVED);
	assert(!CALL(host, RESOLVE_ROUTE, resolve_route, .id = id));
	assert(host_event(host)->event == EVENT_ROUTE_RESOLVED);
	assert(!CALL(host, CONNECT, connect, .conn_param = offer(qpn), .id = id));
	return id;
}

static inline int host_accept(struct cm_host *host, uint32_t id, uint32_t qpn)
{
	return CALL(host, ACCEPT, accept, .uid = UID(id), .conn_param = offer(qpn), .id = id);
}

/* What librdmacm does once the active side's QP is ready. */
static inline int host_confirm(struct cm_host *host, uint32_t id)
{
	return CALL(host, ACCEPT, accept, .id = id);
}
