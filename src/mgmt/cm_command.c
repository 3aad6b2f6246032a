/* The commands of /dev/infiniband/rdma_cm, ABI 4. */
#include "mgmt/cm_internal.h"
#include "wire/packet.h"

#define SELECTOR_EXACTLY 2
#define RATE_100_GBPS 16

union arguments {
	struct rdma_ucm_create_id create_id;
	struct rdma_ucm_destroy_id destroy_id;
	struct rdma_ucm_bind_ip bind_ip;
	struct rdma_ucm_resolve_ip resolve_ip;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_accept accept;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_init_qp_attr init_qp_attr;
	struct rdma_ucm_notify notify;
	struct rdma_ucm_join_ip_mcast join_ip_mcast;
	struct rdma_ucm_migrate_id migrate_id;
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
	struct cm_id *id;
	const union arguments *in;
	void *out;
	struct reason *reason;
};

static union ip_address address_of(const struct sockaddr_in6 *field)
{
	return (union ip_address){ .v6 = *field };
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
	if (type < IBV_QPT_RC || type > IBV_QPT_UD)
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
	return 0;
}

static int bind_ip(struct call *call)
{
	union ip_address address = address_of(&call->in->bind_ip.addr);

	return cm_bind(call->cm, call->id, &address);
}

static int resolve_ip(struct call *call)
{
	union ip_address source = address_of(&call->in->resolve_ip.src_addr);
	union ip_address destination = address_of(&call->in->resolve_ip.dst_addr);

	return cm_resolve_address(call->cm, call->id, &source, &destination, call->reason);
}

static int resolve_route(struct call *call)
{
	return cm_resolve_route(call->cm, call->id);
}

static int query_route(struct call *call)
{
	struct rdma_ucm_query_route_resp *out = call->out;
	struct ib_user_path_rec *path = &out->ib_route[0];
	const struct cm_id *id = call->id;

	out->src_addr = id->source.v6;
	out->dst_addr = id->destination.v6;
	if (id->device < 0)
		return 0;
	out->node_guid = call->cm->state->devices[id->device].guid;
	out->ibdev_index = id->device;
	out->port_num = PORT_NUMBER;
	out->num_paths = id->state >= CM_ROUTE_RESOLVED && id->state != CM_LISTENING;
	*path = (struct ib_user_path_rec){ .flow_label = htobe32(id->flow.label),
					   .reversible = 1,
					   .mtu = id->connection.mtu,
					   .pkey = DEFAULT_PKEY,
					   .hop_limit = id->flow.hop_limit,
					   .traffic_class = id->flow.traffic_class,
					   .numb_path = 1,
					   .mtu_selector = SELECTOR_EXACTLY,
					   .rate_selector = SELECTOR_EXACTLY,
					   .rate = RATE_100_GBPS,
					   .packet_life_time_selector = SELECTOR_EXACTLY,
					   .packet_life_time = id->connection.ack_timeout -
							       !!id->connection.ack_timeout };
	memcpy(path->sgid, &id->flow.sgid, sizeof(path->sgid));
	memcpy(path->dgid, &id->flow.dgid, sizeof(path->dgid));
	return 0;
}

static int connect_id(struct call *call)
{
	return cm_connect(call->cm, call->id, &call->in->connect.conn_param);
}

static int listen_id(struct call *call)
{
	return cm_listen(call->cm, call->id, call->in->listen.backlog);
}

static int accept_id(struct call *call)
{
	const struct rdma_ucm_accept *in = &call->in->accept;
	int error = cm_accept(call->cm, call->id, &in->conn_param);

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

static int connected_qp_attr(const struct call *call, struct ib_uverbs_qp_attr *out)
{
	const struct cm_connection *connection = &call->id->connection;
	bool reliable = call->id->qp_type == IBV_QPT_RC;

	if (call->id->state <= CM_REQUEST_SENT || call->id->state > CM_ESTABLISHED)
		return -EINVAL;
	if (out->qp_state == IBV_QPS_RTR) {
		out->qp_attr_mask =
			IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN |
			(reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
		out->ah_attr = cm_address_vector(call->cm, call->id, &call->id->flow.dgid);
		out->path_mtu = connection->mtu;
		out->dest_qp_num = connection->remote_qpn;
		out->rq_psn = connection->rq_psn;
		out->max_dest_rd_atomic = min_u64(connection->responder_resources, MAX_RD_ATOMIC);
		return 0;
	}
	out->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN |
			    (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						IBV_QP_MAX_QP_RD_ATOMIC
				      : 0);
	out->sq_psn = connection->sq_psn;
	out->timeout = connection->ack_timeout;
	out->retry_cnt = connection->retry_count;
	out->rnr_retry = connection->rnr_retry_count;
	out->max_rd_atomic = min_u64(connection->initiator_depth, MAX_RD_ATOMIC);
	return out->qp_state == IBV_QPS_RTS ? 0 : -EINVAL;
}

static int init_qp_attr(struct call *call)
{
	struct ib_uverbs_qp_attr *out = call->out;
	const struct cm_id *id = call->id;

	out->qp_state = call->in->init_qp_attr.qp_state;
	if (id->device < 0 || out->qp_state > IBV_QPS_ERR)
		return -EINVAL;
	if (out->qp_state != IBV_QPS_INIT && !cm_is_datagram(id))
		return connected_qp_attr(call, out);
	out->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			    (cm_is_datagram(id) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	out->port_num = PORT_NUMBER;
	out->qkey = id->qkey;
	if (id->state >= CM_REQUEST_SENT)
		out->qp_access_flags = IBV_ACCESS_REMOTE_WRITE |
				       (id->connection.responder_resources
						? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC
						: 0);
	return 0;
}

static int get_event(struct call *call)
{
	return cm_take_event(call->cm, call->channel, call->out);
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
		if (id->qp_type != IBV_QPT_RC || call->in->option.byte > 31)
			return -EINVAL;
		id->connection.ack_timeout = call->in->option.byte;
		id->ack_timeout_set = true;
		return 0;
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

/* The commands that are missing serve AF_IB, which librdmacm finds absent and then never uses. */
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
};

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
	if (number == RDMA_USER_CM_CMD_MIGRATE_ID)
		return call->id->channel->process == call->channel->process ? 0 : -EINVAL;
	return call->id->channel == call->channel ? 0 : -EINVAL;
}

int cm_command(struct cm *cm, struct cm_channel *channel, const void *bytes, size_t length,
	       struct cm_reply *reply)
{
	union arguments arguments;
	struct call call = { cm, channel, NULL, &arguments, reply->bytes, reply->reason };
	struct rdma_ucm_cmd_hdr header;
	const struct command *command;
	int error;

	if (length < sizeof(header))
		return -EINVAL;
	memcpy(&header, bytes, sizeof(header));
	if (header.cmd >= ARRAY_SIZE(commands) || !commands[header.cmd].handler)
		return header.cmd <= RDMA_USER_CM_CMD_JOIN_MCAST ? -EOPNOTSUPP : -EINVAL;
	command = &commands[header.cmd];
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
	error = command->handler(&call);
	reply->length = error ? 0 : command->out;
	return error;
}
