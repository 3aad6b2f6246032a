#include "mgmt/cm_command.h"

#include "mgmt/cm_bind.h"
#include "mgmt/cm_connect.h"
#include "mgmt/cm_id.h"
#include "mgmt/cm_query.h"
#include "mgmt/cm_route.h"

union arguments {
	struct rdma_ucm_create_id create_id;
	struct rdma_ucm_destroy_id destroy_id;
	struct rdma_ucm_bind_ip bind_ip;
	struct rdma_ucm_bind bind;
	struct rdma_ucm_resolve_ip resolve_ip;
	struct rdma_ucm_resolve_addr resolve_addr;
	struct rdma_ucm_query query;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_accept accept;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_init_qp_attr init_qp_attr;
	struct rdma_ucm_notify notify;
	struct rdma_ucm_join_ip_mcast join_ip_mcast;
	struct rdma_ucm_join_mcast join_mcast;
	struct rdma_ucm_migrate_id migrate_id;
	struct cm_write_event write_event;
	struct {
		struct rdma_ucm_set_option set_option;
		union { /* put here by the library, in place of the pointer */
			uint8_t byte;
			int flag;
		} option;
	};
};

struct call {
	struct cm *cm;
	struct cm_channel *channel;
	struct cm_id *id; /* NULL once destroyed */
	const union arguments *in;
	void *out;
	uint16_t out_size; /* the program's room for the response */
	struct cm_reply *reply;
	struct reason *reason;
};

/* `field` has room for an IPv6 address, but may hold a shorter one. */
static union ip_address address_of(const void *field)
{
	union ip_address address;

	memcpy(&address, field, sizeof(address));
	return address;
}

static bool has_size(const struct __kernel_sockaddr_storage *address, uint16_t size)
{
	return size && size == cm_address_size(address->ss_family);
}

static void add_record(struct call *call, const struct cm_id *id)
{
	call->reply->records[call->reply->record_count++] =
		(struct cm_id_record){ .uid = id->uid,
				       .handle = id->handle,
				       .events_reported = id->events_reported,
				       .has_device = id->device >= 0 };
}

static int create_id(struct call *call)
{
	const struct rdma_ucm_create_id *in = &call->in->create_id;
	enum ibv_qp_type type = in->ps == RDMA_PS_IB	? in->qp_type
				: in->ps == RDMA_PS_TCP ? IBV_QPT_RC
							: IBV_QPT_UD;
	int error;

	if (in->ps != RDMA_PS_TCP && in->ps != RDMA_PS_UDP && in->ps != RDMA_PS_IB &&
	    in->ps != RDMA_PS_IPOIB)
		return -EINVAL;
	if ((type < IBV_QPT_RC || type > IBV_QPT_UD) && type != IBV_QPT_XRC_SEND &&
	    type != IBV_QPT_XRC_RECV)
		return -EOPNOTSUPP;
	error = cm_id_create(call->cm, call->channel, in->ps, type, &call->id);
	if (error)
		return because(call->reason, ENOMEM,
			       "out of rdma_cm identifiers: %d in use; destroy some", MAX_CM_IDS);
	call->id->uid = in->uid;
	((struct rdma_ucm_create_id_resp *)call->out)->id = call->id->handle;
	return 0;
}

static int destroy_id(struct call *call)
{
	((struct rdma_ucm_destroy_id_resp *)call->out)->events_reported = call->id->events_reported;
	cm_id_destroy(call->cm, call->id);
	call->id = NULL;
	return 0;
}

static int bind_ip(struct call *call)
{
	union ip_address address = address_of(&call->in->bind_ip.addr);

	return cm_bind(call->cm, call->id, &address);
}

/* librdmacm probes with AF_IB. It is refused, but other threads use these commands meanwhile. */
static int bind_address(struct call *call)
{
	const struct rdma_ucm_bind *in = &call->in->bind;
	union ip_address address = address_of(&in->addr);

	if (in->reserved || !has_size(&in->addr, in->addr_size))
		return -EINVAL;
	return cm_bind(call->cm, call->id, &address);
}

static int resolve_address(struct call *call)
{
	const struct rdma_ucm_resolve_addr *in = &call->in->resolve_addr;
	union ip_address source = address_of(&in->src_addr);
	union ip_address destination = address_of(&in->dst_addr);

	if (in->reserved || (in->src_size && !has_size(&in->src_addr, in->src_size)) ||
	    !has_size(&in->dst_addr, in->dst_size))
		return -EINVAL;
	return cm_resolve_address(call->cm, call->id, &source, &destination, in->timeout_ms,
				  call->reason);
}

static int resolve_ip(struct call *call)
{
	union ip_address source = address_of(&call->in->resolve_ip.src_addr);
	union ip_address destination = address_of(&call->in->resolve_ip.dst_addr);

	return cm_resolve_address(call->cm, call->id, &source, &destination,
				  call->in->resolve_ip.timeout_ms, call->reason);
}

static int resolve_route(struct call *call)
{
	return cm_resolve_route(call->cm, call->id);
}

/* It needs a subnet administrator, which RoCE lacks. */
static int resolve_ib_service(struct call *call)
{
	return -EOPNOTSUPP;
}

static int query_route(struct call *call)
{
	cm_query_route(call->cm, call->id, call->out);
	return 0;
}

static int query(struct call *call)
{
	uint32_t option = call->in->query.option;

	if (option == RDMA_USER_CM_QUERY_PATH) {
		if (call->out_size < sizeof(struct rdma_ucm_query_path_resp))
			return -ENOSPC;
		call->reply->length = cm_query_path(call->id, call->out, call->out_size);
		return 0;
	}
	if (option != RDMA_USER_CM_QUERY_ADDR && option != RDMA_USER_CM_QUERY_GID)
		return -ENOSYS;
	if (call->out_size < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
		return -ENOSPC;
	if (option == RDMA_USER_CM_QUERY_ADDR)
		cm_query_addresses(call->cm, call->id, call->out);
	else
		cm_query_gids(call->cm, call->id, call->out);
	return 0;
}

static int connect_id(struct call *call)
{
	call->id->connection.ece = call->in->connect.ece;
	return cm_connect(call->cm, call->id, &call->in->connect.conn_param);
}

static int listen_id(struct call *call)
{
	return cm_listen(call->cm, call->id, call->in->listen.backlog);
}

static int accept_id(struct call *call)
{
	const struct rdma_ucm_accept *in = &call->in->accept;
	int error;

	call->id->connection.ece = in->ece;
	error = cm_accept(call->cm, call->id, &in->conn_param);
	if (!error && in->conn_param.valid)
		call->id->uid = in->uid;
	return error;
}

static int reject_id(struct call *call)
{
	const struct rdma_ucm_reject *in = &call->in->reject;
	enum reject_reason reason = in->reason ? in->reason : REJECT_CONSUMER;

	if (reason != REJECT_CONSUMER && reason != REJECT_VENDOR_OPTION)
		return -EINVAL;
	return cm_reject(call->cm, call->id, reason, in->private_data, in->private_data_len);
}

static int disconnect_id(struct call *call)
{
	return cm_disconnect(call->cm, call->id);
}

static int init_qp_attr(struct call *call)
{
	return cm_query_qp_attr(call->cm, call->id, call->in->init_qp_attr.qp_state, call->out);
}

static int get_event(struct call *call)
{
	struct rdma_ucm_event_resp *event = call->out;

	call->id = cm_take_event(call->cm, call->channel, event);
	if (!call->id)
		return -EAGAIN;
	if (event->event == EVENT_CONNECT_REQUEST)
		add_record(call, cm_id_find(call->cm, event->id));
	return 0;
}

static int write_event(struct call *call)
{
	const struct cm_write_event *in = &call->in->write_event;
	struct rdma_ucm_event_resp *event;

	if ((in->event != EVENT_USER && in->event != EVENT_INTERNAL) || !call->id->uid)
		return -EINVAL;
	event = cm_try_raise(call->cm, call->id, in->event, (int)in->status);
	if (!event)
		return -ENOMEM;
	memcpy(&event->param, &in->argument, sizeof(in->argument));
	return 0;
}

/* Linux takes any value here. */
static int set_ack_timeout(struct call *call, uint8_t timeout)
{
	if (call->id->qp_type != IBV_QPT_RC && call->id->qp_type != IBV_QPT_XRC_SEND)
		return -EINVAL;
	call->id->connection.ack_timeout = min_u64(timeout, CM_MAX_ACK_TIMEOUT);
	call->id->ack_timeout_set = true;
	if (timeout > CM_MAX_ACK_TIMEOUT)
		because(call->reason, 0,
			"RDMA_OPTION_ID_ACK_TIMEOUT is %u, but it is an exponent (4.096 us << N) of at most %d; using that",
			timeout, CM_MAX_ACK_TIMEOUT);
	return 0;
}

static int set_option(struct call *call)
{
	const struct rdma_ucm_set_option *in = &call->in->set_option;
	bool is_flag =
		in->optname == RDMA_OPTION_ID_REUSEADDR || in->optname == RDMA_OPTION_ID_AFONLY;
	struct cm_id *id = call->id;

	if (in->level == RDMA_OPTION_IB && in->optname == RDMA_OPTION_IB_PATH)
		return -EOPNOTSUPP;
	if (in->level != RDMA_OPTION_ID || in->optname > RDMA_OPTION_ID_ACK_TIMEOUT)
		return -ENOSYS;
	if (in->optlen != (is_flag ? sizeof(int) : 1))
		return -EINVAL;
	switch (in->optname) {
	case RDMA_OPTION_ID_TOS:
		id->flow.traffic_class = call->in->option.byte;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		if (id->state != CM_IDLE && (!call->in->option.flag || id->state == CM_LISTENING))
			return -EINVAL;
		id->reuses_address = call->in->option.flag;
		return 0;
	case RDMA_OPTION_ID_AFONLY:
		if (id->state > CM_ADDRESS_BOUND)
			return -EINVAL;
		id->family_only = call->in->option.flag;
		id->family_only_set = true;
		return 0;
	default:
		return set_ack_timeout(call, call->in->option.byte);
	}
}

static int notify(struct call *call)
{
	if (call->in->notify.event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (call->id->state != CM_REPLY_SENT)
		return call->id->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	cm_establish(call->cm, call->id);
	return 0;
}

static int join_ip_mcast(struct call *call)
{
	union ip_address group = address_of(&call->in->join_ip_mcast.addr);

	return cm_join(call->cm, call->id, &group, call->in->join_ip_mcast.uid,
		       &((struct rdma_ucm_create_id_resp *)call->out)->id, call->reason);
}

/* A send-only member differs only in that librdmacm attaches no QP. */
static int join_mcast(struct call *call)
{
	const struct rdma_ucm_join_mcast *in = &call->in->join_mcast;
	union ip_address group = address_of(&in->addr);

	if (!has_size(&in->addr, in->addr_size) || in->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return -EINVAL;
	return cm_join(call->cm, call->id, &group, in->uid,
		       &((struct rdma_ucm_create_id_resp *)call->out)->id, call->reason);
}

/* The library has put the old channel's number in place of its descriptor. */
static int migrate_id(struct call *call)
{
	if (call->id->channel->number != call->in->migrate_id.fd)
		return -EINVAL;
	((struct rdma_ucm_migrate_resp *)call->out)->events_reported = call->id->events_reported;
	cm_id_migrate(call->cm, call->id, call->channel);
	return 0;
}

#define NO_ID UINT16_MAX
#define SIZE(name) sizeof(struct rdma_ucm_##name)
#define ON_ID(handler, name, least_out, out)                                  \
	{                                                                     \
		handler, offsetof(struct rdma_ucm_##name, id), least_out, out \
	}

static const struct command {
	int (*handler)(struct call *call);
	uint16_t id_offset;
	uint16_t least_out, out; /* old libraries know only the first part of some responses */
} commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { create_id, NO_ID, SIZE(create_id_resp),
					 SIZE(create_id_resp) },
	[RDMA_USER_CM_CMD_DESTROY_ID] =
		ON_ID(destroy_id, destroy_id, SIZE(destroy_id_resp), SIZE(destroy_id_resp)),
	[RDMA_USER_CM_CMD_BIND_IP] = ON_ID(bind_ip, bind_ip, 0, 0),
	[RDMA_USER_CM_CMD_RESOLVE_IP] = ON_ID(resolve_ip, resolve_ip, 0, 0),
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = ON_ID(resolve_route, resolve_route, 0, 0),
	[RDMA_USER_CM_CMD_QUERY_ROUTE] =
		ON_ID(query_route, query, offsetof(struct rdma_ucm_query_route_resp, ibdev_index),
		      SIZE(query_route_resp)),
	[RDMA_USER_CM_CMD_CONNECT] = ON_ID(connect_id, connect, 0, 0),
	[RDMA_USER_CM_CMD_LISTEN] = ON_ID(listen_id, listen, 0, 0),
	[RDMA_USER_CM_CMD_ACCEPT] = ON_ID(accept_id, accept, 0, 0),
	[RDMA_USER_CM_CMD_REJECT] = ON_ID(reject_id, reject, 0, 0),
	[RDMA_USER_CM_CMD_DISCONNECT] = ON_ID(disconnect_id, disconnect, 0, 0),
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] =
		ON_ID(init_qp_attr, init_qp_attr, sizeof(struct ib_uverbs_qp_attr),
		      sizeof(struct ib_uverbs_qp_attr)),
	[RDMA_USER_CM_CMD_GET_EVENT] = { get_event, NO_ID,
					 offsetof(struct rdma_ucm_event_resp, reserved),
					 SIZE(event_resp) },
	[RDMA_USER_CM_CMD_SET_OPTION] = ON_ID(set_option, set_option, 0, 0),
	[RDMA_USER_CM_CMD_NOTIFY] = ON_ID(notify, notify, 0, 0),
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] =
		ON_ID(join_ip_mcast, join_ip_mcast, SIZE(create_id_resp), SIZE(create_id_resp)),
	[RDMA_USER_CM_CMD_LEAVE_MCAST] =
		ON_ID(destroy_id, destroy_id, SIZE(destroy_id_resp), SIZE(destroy_id_resp)),
	[RDMA_USER_CM_CMD_MIGRATE_ID] =
		ON_ID(migrate_id, migrate_id, SIZE(migrate_resp), SIZE(migrate_resp)),
	[RDMA_USER_CM_CMD_QUERY] = ON_ID(query, query, 0, SIZE(query_addr_resp)),
	[RDMA_USER_CM_CMD_BIND] = ON_ID(bind_address, bind, 0, 0),
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = ON_ID(resolve_address, resolve_addr, 0, 0),
	[RDMA_USER_CM_CMD_JOIN_MCAST] =
		ON_ID(join_mcast, join_mcast, SIZE(create_id_resp), SIZE(create_id_resp)),
	[CM_CMD_RESOLVE_IB_SERVICE] = { resolve_ib_service, NO_ID, 0, 0 },
	[CM_CMD_WRITE_CM_EVENT] = { write_event, offsetof(struct cm_write_event, id), 0, 0 },
};

_Static_assert(SIZE(query_route_resp) <= CM_MAX_RESPONSE && SIZE(event_resp) <= CM_MAX_RESPONSE,
	       "a reply holds the largest responses");

static int find_id(struct call *call, uint32_t number, uint16_t offset)
{
	uint32_t handle;

	memcpy(&handle, (const char *)call->in + offset, sizeof(handle));
	call->id = cm_id_find(call->cm, handle);
	/* A request that has not been read is not the program's yet. */
	if (!call->id || !call->id->channel ||
	    (call->id->state == CM_MEMBERSHIP) != (number == RDMA_USER_CM_CMD_LEAVE_MCAST) ||
	    (call->id->parent && call->id->state != CM_MEMBERSHIP))
		return -ENOENT;
	if (call->id->removed && number != RDMA_USER_CM_CMD_DESTROY_ID)
		return -ENXIO;
	if (number == RDMA_USER_CM_CMD_MIGRATE_ID)
		return call->id->channel->process == call->channel->process ? 0 : -EINVAL;
	return call->id->channel == call->channel ? 0 : -EINVAL;
}

int cm_command(struct cm *cm, struct cm_channel *channel, const void *bytes, size_t length,
	       struct cm_reply *reply, struct reason *reason)
{
	union arguments arguments;
	struct call call = { .cm = cm,
			     .channel = channel,
			     .in = &arguments,
			     .out = reply->response,
			     .reply = reply,
			     .reason = reason };
	struct rdma_ucm_cmd_hdr header;
	const struct command *command;
	int error;

	memset(reply, 0, sizeof(*reply));
	if (length < sizeof(header))
		return -EINVAL;
	memcpy(&header, bytes, sizeof(header));
	if (header.cmd >= ARRAY_SIZE(commands))
		return -EINVAL;
	command = &commands[header.cmd];
	if (!command->handler)
		return -ENOSYS;
	if (header.out < command->least_out)
		return -ENOSPC;
	length -= sizeof(header);
	memset(&arguments, 0, sizeof(arguments));
	memcpy(&arguments, (const char *)bytes + sizeof(header),
	       min_u64(length, sizeof(arguments)));
	if (command->id_offset != NO_ID && length < command->id_offset + sizeof(uint32_t))
		return -EINVAL;
	if (command->id_offset != NO_ID && (error = find_id(&call, header.cmd, command->id_offset)))
		return error;
	call.out_size = header.out;
	reply->length = command->out;
	error = command->handler(&call);
	reply->length = error ? 0 : min_u64(reply->length, header.out);
	if (call.id)
		add_record(&call, call.id);
	return error;
}
