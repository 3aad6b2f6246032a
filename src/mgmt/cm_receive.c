#include "mgmt/cm_receive.h"

#include "base/random.h"
#include "mgmt/cm_bind.h"
#include "mgmt/cm_connect.h"
#include "mgmt/cm_faults.h"
#include "mgmt/cm_id.h"
#include "mgmt/cm_route.h"
#include "wire/packet.h"

#define SERVICE_TIMEOUT 24 /* that our MRAs ask for: about a minute */
#define MAX_SERVICE_TIMEOUT 26

struct received_mad {
	unsigned int device;
	struct flow return_flow;
	struct cm_message message;
};

static struct list *bucket(struct list *buckets, const union ibv_gid *peer, uint32_t number)
{
	return &buckets[mix_bits(peer->global.interface_id ^ number) % CM_BUCKETS];
}

static unsigned int receiving_host(const struct cm *cm, const struct received_mad *in)
{
	return cm->state->devices[in->device].host;
}

static bool is_from_peer(const struct cm *cm, const struct received_mad *in, const struct cm_id *id)
{
	return id->host == receiving_host(cm, in) &&
	       gid_equal(&id->flow.dgid, &in->return_flow.dgid);
}

static struct cm_id *find_by_remote_id(struct cm *cm, const struct received_mad *in)
{
	const union ibv_gid *peer = &in->return_flow.dgid;

	list_for_each(id, bucket(cm->by_remote_id, peer, in->message.local_id), struct cm_id,
		      by_remote_id)
		if (id->remote_id == in->message.local_id && is_from_peer(cm, in, id))
			return id;
	return NULL;
}

static struct cm_id *find_by_remote_qp(struct cm *cm, const struct received_mad *in)
{
	const struct cm_message *message = &in->message;

	list_for_each(id, bucket(cm->by_remote_qp, &in->return_flow.dgid, message->qpn),
		      struct cm_id, by_remote_qp)
		if (id->connection.remote_qpn == message->qpn && id->remote_guid == message->guid &&
		    is_from_peer(cm, in, id))
			return id;
	return NULL;
}

/* The identifier that a message is for, if it comes from that identifier's peer. */
static struct cm_id *find_by_local_id(struct cm *cm, const struct received_mad *in)
{
	const struct cm_message *message = &in->message;
	struct cm_id *id = cm->ids[message->remote_id % MAX_CM_IDS];

	if (!id || id->local_id != message->remote_id || id->state < CM_REQUEST_SENT ||
	    id->state > CM_CLOSED || id->removed || !is_from_peer(cm, in, id) ||
	    cm_is_datagram(id) != (message->attribute == CM_SIDR_REP))
		return NULL;
	return id->state == CM_REQUEST_SENT || id->remote_id == message->local_id ? id : NULL;
}

/* Answers a message that belongs to no identifier. */
static void send_answer(struct cm *cm, const struct received_mad *in, struct cm_message reply)
{
	reply.transaction = in->message.transaction;
	reply.local_id = in->message.remote_id;
	reply.remote_id = in->message.local_id;
	cm_send(cm, in->device, &in->return_flow, &reply);
}

static void reject_message(struct cm *cm, const struct received_mad *in, enum reject_reason reason)
{
	const struct cm_message *message = &in->message;

	if (message->attribute == CM_SIDR_REQ)
		send_answer(cm, in,
			    (struct cm_message){ .attribute = CM_SIDR_REP,
						 .status = SIDR_UNSUPPORTED,
						 .service_id = message->service_id });
	else
		send_answer(cm, in,
			    (struct cm_message){ .attribute = CM_REJ,
						 .reason = reason,
						 .answered = message->attribute == CM_REP });
}

/* As on Linux, a message that is repeated while the program considers it gets an MRA. */
static void send_mra(struct cm *cm, const struct cm_id *id, unsigned int answered)
{
	struct cm_message message = cm_message_for(id, CM_MRA);

	message.answered = answered;
	message.service_timeout = SERVICE_TIMEOUT;
	cm_send(cm, id->device, &id->flow, &message);
}

static void copy_private_data(struct rdma_ucm_event_resp *event, const struct cm_id *id,
			      const struct cm_message *message, unsigned int offset)
{
	unsigned int length = cm_private_size(message->attribute) - offset;

	if (cm_is_datagram(id)) {
		memcpy(event->param.ud.private_data, message->private_data + offset, length);
		event->param.ud.private_data_len = length;
	} else {
		memcpy(event->param.conn.private_data, message->private_data + offset, length);
		event->param.conn.private_data_len = length;
	}
}

/* Stores and reports what a REQ or a REP says. The peer's initiator is our responder. */
static void report_peer(struct cm *cm, struct cm_id *id, const struct cm_message *message,
			enum cm_event_type type)
{
	struct rdma_ucm_event_resp *event = cm_raise(cm, id, type, 0);
	struct rdma_ucm_conn_param *parameters = &event->param.conn;
	struct cm_connection *connection = &id->connection;

	id->remote_id = message->local_id;
	list_append(bucket(cm->by_remote_id, &id->flow.dgid, id->remote_id), &id->by_remote_id);
	copy_private_data(event, id, message,
			  type == EVENT_CONNECT_REQUEST ? CM_IP_HEADER_SIZE : 0);
	if (cm_is_datagram(id))
		return;
	id->remote_guid = message->guid;
	connection->sq_psn = message->psn;
	parameters->qp_num = connection->remote_qpn = message->qpn;
	parameters->responder_resources = connection->responder_resources =
		message->initiator_depth;
	parameters->initiator_depth = connection->initiator_depth = message->responder_resources;
	parameters->rnr_retry_count = connection->rnr_retry_count = message->rnr_retry_count;
	parameters->retry_count = message->retry_count;
	parameters->flow_control = message->flow_control;
	parameters->srq = message->srq;
	event->ece = (struct rdma_ucm_ece){ message->ece_vendor, message->ece_options };
	list_append(bucket(cm->by_remote_qp, &id->flow.dgid, message->qpn), &id->by_remote_qp);
}

static void on_repeated_request(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	if (id->state == CM_REQUEST_RECEIVED && !cm_is_datagram(id))
		send_mra(cm, id, ANSWERS_REQUEST);
	else if (id->state == CM_REPLY_SENT || id->state == CM_CLOSED)
		cm->ops->send(cm, id->device, &id->flow, id->sent);
	else if (id->state == CM_TIME_WAIT)
		reject_message(cm, in, REJECT_STALE_CONNECTION);
}

/* A remote QP that connects again has lost its old connection. Returns whether we had one. */
static bool end_stale_connection(struct cm *cm, const struct received_mad *in)
{
	struct cm_id *old = find_by_remote_qp(cm, in);

	if (old && old->state == CM_ESTABLISHED)
		cm_disconnect(cm, old);
	return old;
}

static bool suits_listener(const struct cm_message *request, enum ibv_qp_type type)
{
	if (request->transport == CM_TRANSPORT_EXTENDED)
		return request->extended_transport == CM_EXTENDED_XRC && type == IBV_QPT_XRC_RECV;
	if (request->transport == CM_TRANSPORT_UC)
		return type == IBV_QPT_UC;
	return request->transport == CM_TRANSPORT_RC && type == IBV_QPT_RC;
}

/* Returns 0 if the request can be served. */
static enum reject_reason check_request(struct cm *cm, const struct received_mad *in,
					const struct cm_id *listener)
{
	const struct device *device = &cm->state->devices[in->device];
	const struct cm_message *request = &in->message;

	if (!listener || cm_is_datagram(listener) != (request->attribute == CM_SIDR_REQ))
		return REJECT_INVALID_SERVICE_ID;
	if (cm_is_datagram(listener))
		return 0;
	if (!suits_listener(request, listener->qp_type))
		return REJECT_INVALID_TRANSPORT;
	if (!gid_equal(&request->local_gid, &in->return_flow.dgid) ||
	    !gid_equal(&request->remote_gid, &in->return_flow.sgid))
		return REJECT_INVALID_GID;
	if (request->mtu < IBV_MTU_256 || request->mtu > IBV_MTU_4096)
		return REJECT_INVALID_MTU;
	if (request->mtu > device->mtu)
		log_warn(
			"%s: the path MTU of %s exceeds our %u, so long packets will be lost; give both interfaces the same MTU",
			device->name, gid_format(&in->return_flow.dgid).text,
			mtu_to_bytes(device->mtu));
	return end_stale_connection(cm, in) ? REJECT_STALE_CONNECTION : 0;
}

static struct cm_id *find_listener(struct cm *cm, const struct received_mad *in,
				   union ip_address *client, union ip_address *server)
{
	const struct cm_message *request = &in->message;
	int sender = state_find_owner(cm->state, in->device, &in->return_flow.dgid);
	bool from_here = sender >= 0 && cm->state->devices[sender].host == receiving_host(cm, in);
	union ibv_gid named;

	if (request->service_id >> 32 || cm_decode_addresses(request->private_data, client, server))
		return NULL;
	named = gid_from_sockaddr(server);
	/* Another host must not reach a listener on, say, the loopback address by naming it. */
	if (!from_here && !gid_equal(&named, &in->return_flow.sgid))
		return NULL;
	server->v4.sin_port = htobe16(request->service_id);
	if (gid_is_link_local(&named))
		client->v6.sin6_scope_id = server->v6.sin6_scope_id =
			cm->state->devices[in->device].ifindex;
	return cm_find_listener(cm, receiving_host(cm, in), request->service_id >> 16, server);
}

static void take_path(struct cm *cm, struct cm_id *id, const struct received_mad *in)
{
	const struct cm_message *request = &in->message;
	const struct cm_id *listener = id->parent;

	cm_id_set_device(cm, id, (int)in->device);
	id->flow = in->return_flow;
	id->flow.traffic_class =
		cm_is_datagram(id) ? listener->flow.traffic_class : request->traffic_class;
	cm_set_flow_label(id, request->flow_label);
	cm_resolve_return_route(cm, id);
	id->transaction = request->transaction;
	id->connection.mtu = cm_is_datagram(id) ? cm->state->devices[id->device].mtu : request->mtu;
	id->connection.retry_count = request->retry_count;
	id->connection.ack_timeout =
		listener->ack_timeout_set ? listener->connection.ack_timeout : request->ack_timeout;
}

static bool on_request(struct cm *cm, struct received_mad *in)
{
	struct cm_id *id = find_by_remote_id(cm, in), *listener;
	union ip_address client, server;
	enum reject_reason reason;

	if (in->message.flow_label) {
		in->return_flow.label = in->message.flow_label;
		in->return_flow.source_port = flow_label_to_port(in->return_flow.label);
	}
	if (id) {
		on_repeated_request(cm, in, id);
		return true;
	}
	listener = find_listener(cm, in, &client, &server);
	reason = check_request(cm, in, listener);
	if (reason) {
		reject_message(cm, in, reason);
		return true;
	}
	/* With the backlog full the request is dropped, and one of its retries gets in. */
	if (!listener->backlog ||
	    cm_id_create(cm, listener->channel, listener->port_space, listener->qp_type, &id))
		return false;
	listener->backlog--;
	id->parent = listener;
	id->source = server;
	id->destination = client;
	id->state = CM_REQUEST_RECEIVED;
	take_path(cm, id, in);
	report_peer(cm, id, &in->message, EVENT_CONNECT_REQUEST);
	return true;
}

/* Times are exponents of two. The sum is the larger one, doubled if the other is half of it. */
static uint8_t add_ack_delay(uint8_t ack_timeout, uint8_t ack_delay)
{
	uint8_t larger = max_u64(ack_timeout, ack_delay), smaller = min_u64(ack_timeout, ack_delay);

	return min_u64(larger + (larger - smaller <= 1), CM_MAX_ACK_TIMEOUT);
}

static void on_reply(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	if (!id || id->state == CM_CLOSED) {
		reject_message(cm, in, REJECT_INVALID_COMM_ID);
	} else if (id->state == CM_REQUEST_SENT && end_stale_connection(cm, in)) {
		reject_message(cm, in, REJECT_STALE_CONNECTION);
		cm_raise(cm, id, EVENT_REJECTED, REJECT_STALE_CONNECTION);
		cm_id_close(cm, id);
	} else if (id->state == CM_REQUEST_SENT) {
		timer_cancel(&cm->timers, &id->timer);
		id->state = CM_REPLY_RECEIVED;
		if (!id->ack_timeout_set)
			id->connection.ack_timeout =
				add_ack_delay(id->connection.ack_timeout, in->message.ack_delay);
		report_peer(cm, id, &in->message, EVENT_CONNECT_RESPONSE);
	} else if (id->state == CM_REPLY_RECEIVED) {
		send_mra(cm, id, ANSWERS_REPLY);
	} else if (id->state == CM_ESTABLISHED) {
		cm_send_bare(cm, id, CM_RTU);
	}
}

static void on_datagram_reply(struct cm *cm, const struct cm_message *reply, struct cm_id *id)
{
	struct rdma_ucm_event_resp *event = cm_raise(
		cm, id, reply->status ? EVENT_UNREACHABLE : EVENT_ESTABLISHED, (int)reply->status);

	copy_private_data(event, id, reply, 0);
	if (!reply->status) {
		event->param.ud.qp_num = reply->qpn;
		event->param.ud.qkey = reply->qkey;
		event->param.ud.ah_attr = cm_address_vector(cm, id, &id->flow.dgid);
	}
	cm_id_close(cm, id);
}

static void on_reject(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	const struct cm_message *message = &in->message;

	if (!id && !message->remote_id)
		id = find_by_remote_id(cm, in);
	if (!id || id->state > CM_DISCONNECT_SENT || cm_is_datagram(id))
		return;
	copy_private_data(
		cm_raise(cm, id,
			 id->state == CM_DISCONNECT_SENT ? EVENT_DISCONNECTED : EVENT_REJECTED,
			 (int)message->reason),
		id, message, 0);
	cm_id_close(cm, id);
}

static void on_disconnect_request(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	if (!id) {
		send_answer(cm, in, (struct cm_message){ .attribute = CM_DREP });
		return;
	}
	if (in->message.qpn != id->connection.local_qpn || id->state < CM_REPLY_SENT ||
	    id->state == CM_REPLY_RECEIVED || id->state == CM_DISCONNECT_RECEIVED)
		return;
	/* The peer got our reply, and the RTU was lost. */
	if (id->state == CM_REPLY_SENT)
		cm_establish(cm, id);
	id->transaction = in->message.transaction;
	if (id->state < CM_TIME_WAIT)
		cm_raise(cm, id, EVENT_DISCONNECTED, 0);
	if (id->state == CM_ESTABLISHED) { /* the program answers, once it has stopped its QP */
		id->state = CM_DISCONNECT_RECEIVED;
		return;
	}
	cm_send_bare(cm, id, CM_DREP);
	if (id->state == CM_DISCONNECT_SENT)
		cm_enter_time_wait(cm, id);
}

static void dispatch(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	const struct cm_message *message = &in->message;
	enum cm_state state = id ? id->state : CM_IDLE;

	if (message->attribute == CM_REP) {
		on_reply(cm, in, id);
	} else if (message->attribute == CM_REJ) {
		on_reject(cm, in, id);
	} else if (message->attribute == CM_DREQ) {
		on_disconnect_request(cm, in, id);
	} else if (message->attribute == CM_RTU && state == CM_REPLY_SENT) {
		cm_establish(cm, id);
	} else if (message->attribute == CM_SIDR_REP && state == CM_REQUEST_SENT) {
		on_datagram_reply(cm, message, id);
	} else if (message->attribute == CM_DREP && state == CM_DISCONNECT_SENT) {
		cm_raise(cm, id, EVENT_DISCONNECTED, 0);
		cm_enter_time_wait(cm, id);
	} else if (message->attribute == CM_MRA &&
		   (state == CM_REQUEST_SENT || state == CM_REPLY_SENT) && !id->mra_deadline) {
		id->mra_deadline = cm->now + (4096ULL << min_u64(message->service_timeout,
								 MAX_SERVICE_TIMEOUT));
	}
}

static bool is_request(const struct cm_message *message)
{
	return message->attribute == CM_REQ || message->attribute == CM_SIDR_REQ;
}

static struct cm_id *find_addressee(struct cm *cm, const struct received_mad *in)
{
	return is_request(&in->message) ? find_by_remote_id(cm, in) : find_by_local_id(cm, in);
}

static void reject_by_rule(struct cm *cm, const struct received_mad *in, struct cm_id *id)
{
	reject_message(cm, in, REJECT_CONSUMER);
	if (!id)
		return;
	cm_raise(cm, id, EVENT_REJECTED, REJECT_CONSUMER);
	cm_id_close(cm, id);
}

static bool handle(struct cm *cm, struct received_mad *in)
{
	struct cm_id *id = find_addressee(cm, in);
	enum connection_fault fault =
		cm_draw_message_fault(cm, &in->message, id, in->device, &in->return_flow.dgid);
	bool taken = fault != CONNECTION_SILENCE;

	if (id && id->qp_type == IBV_QPT_XRC_SEND && in->message.attribute == CM_REP)
		in->message.qpn = in->message.eecn;
	if (fault == CONNECTION_SILENCE)
		cm_silence(cm, &in->message);
	else if (fault == CONNECTION_REJECT)
		reject_by_rule(cm, in, id);
	else if (is_request(&in->message))
		taken = on_request(cm, in);
	else
		dispatch(cm, in, id);
	if (fault == CONNECTION_DISCONNECT && (id = find_addressee(cm, in)))
		cm_break_off(cm, id);
	return taken;
}

bool cm_lacks_listener(struct cm *cm, unsigned int device, const struct flow *flow,
		       const uint8_t mad[MAD_SIZE])
{
	struct received_mad in = { .device = device,
				   .return_flow = { .sgid = flow->dgid, .dgid = flow->sgid } };
	union ip_address client, server;

	return !cm_decode(mad, &in.message) && is_request(&in.message) &&
	       !find_by_remote_id(cm, &in) && !find_listener(cm, &in, &client, &server);
}

bool cm_receive(struct cm *cm, unsigned int device, const struct flow *flow,
		const uint8_t mad[MAD_SIZE])
{
	struct received_mad in = { .device = device,
				   .return_flow = { .sgid = flow->dgid,
						    .dgid = flow->sgid,
						    .label = flow->label,
						    .source_port = flow_label_to_port(
							    flow->source_port & 0x3fff),
						    .hop_limit = DEFAULT_HOP_LIMIT } };

	return !cm_decode(mad, &in.message) && !cm_is_silenced(cm, &in.message) && handle(cm, &in);
}
