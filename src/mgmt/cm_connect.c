#include "mgmt/cm_connect.h"

#include "mgmt/cm_id.h"
#include "mgmt/cm_neighbour.h"
#include "wire/packet.h"

#define MAX_RETRIES 15
#define FIRST_RETRY (128 * MILLISECOND)
#define LONGEST_RETRY (512 * MILLISECOND)
#define CM_RESPONSE_TIMEOUT 18 /* what we ask the peer to allow us: about a second */
#define TIME_WAIT (512 * MILLISECOND)
#define MAX_RETRY_COUNT 7 /* the field has three bits; Linux clamps to that */
#define PERMISSIVE_LID 0xffff

struct cm_message cm_message_for(const struct cm_id *id, enum cm_attribute attribute)
{
	return (struct cm_message){ .attribute = attribute,
				    .transaction = id->transaction,
				    .local_id = id->local_id,
				    .remote_id = id->remote_id,
				    .pkey = DEFAULT_PKEY };
}

void cm_send(struct cm *cm, unsigned int device, const struct flow *flow,
	     const struct cm_message *message)
{
	uint8_t mad[MAD_SIZE];

	cm_encode(message, mad);
	cm->ops->send(cm, device, flow, mad);
}

void cm_send_bare(struct cm *cm, const struct cm_id *id, enum cm_attribute attribute)
{
	struct cm_message message = cm_message_for(id, attribute);

	cm_send(cm, id->device, &id->flow, &message);
}

static void send_until_answered(struct cm *cm, struct cm_id *id, const struct cm_message *message,
				enum cm_state state)
{
	cm_encode(message, id->sent);
	cm->ops->send(cm, id->device, &id->flow, id->sent);
	id->state = state;
	id->retries = 0;
	id->mra_deadline = 0;
	timer_set(&cm->timers, &id->timer, cm->now + FIRST_RETRY);
}

void cm_enter_time_wait(struct cm *cm, struct cm_id *id)
{
	id->state = CM_TIME_WAIT;
	timer_set(&cm->timers, &id->timer, cm->now + TIME_WAIT);
}

/* Nothing acknowledges a REJ or a SIDR_REP, so it is kept for a while to answer repeats. */
static void send_and_close(struct cm *cm, struct cm_id *id, const struct cm_message *message)
{
	cm_encode(message, id->sent);
	cm->ops->send(cm, id->device, &id->flow, id->sent);
	list_remove(&id->by_remote_qp);
	id->state = CM_CLOSED;
	timer_set(&cm->timers, &id->timer, cm->now + 4 * LONGEST_RETRY);
}

static int add_private_data(struct cm_message *message, unsigned int offset, const uint8_t *data,
			    unsigned int length)
{
	if (offset + length > cm_private_size(message->attribute))
		return -EINVAL;
	if (length)
		memcpy(message->private_data + offset, data, length);
	return 0;
}

/* Fills in the fields that a REQ and a REP share. */
static void offer_qp(const struct cm *cm, struct cm_id *id,
		     const struct rdma_ucm_conn_param *parameters, struct cm_message *message)
{
	struct cm_connection *connection = &id->connection;

	message->qpn = connection->local_qpn = parameters->qp_num & QPN_MASK;
	message->responder_resources = connection->responder_resources =
		parameters->responder_resources;
	message->initiator_depth = connection->initiator_depth = parameters->initiator_depth;
	message->psn = connection->rq_psn;
	message->rnr_retry_count = min_u64(parameters->rnr_retry_count, MAX_RETRY_COUNT);
	message->flow_control = !!parameters->flow_control;
	message->srq = !!parameters->srq;
	message->guid = be64toh(cm->state->devices[id->device].guid);
	if (cm_is_datagram(id))
		return;
	message->ece_vendor = connection->ece.vendor_id;
	message->ece_options = connection->ece.attr_mod;
}

/* Each half of an XRC connection leaves out the fields of the half that it lacks. */
static void describe_xrc_initiator(struct cm_message *request)
{
	request->transport = CM_TRANSPORT_EXTENDED;
	request->extended_transport = CM_EXTENDED_XRC;
	request->responder_resources = request->retry_count = request->rnr_retry_count = 0;
	request->srq = false;
}

static void describe_xrc_target(struct cm_message *reply)
{
	reply->eecn = reply->qpn;
	reply->qpn = reply->initiator_depth = reply->flow_control = 0;
	reply->srq = true;
}

static void describe_path(struct cm_id *id, struct cm_message *request)
{
	request->transport = id->qp_type == IBV_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC;
	request->retry_count = id->connection.retry_count;
	request->ack_timeout = id->connection.ack_timeout;
	request->local_cm_timeout = request->remote_cm_timeout = CM_RESPONSE_TIMEOUT;
	request->max_cm_retries = MAX_RETRIES;
	request->mtu = id->connection.mtu;
	request->local_lid = request->remote_lid = PERMISSIVE_LID;
	request->local_gid = id->flow.sgid;
	request->remote_gid = id->flow.dgid;
	request->flow_label = id->flow.label;
	request->traffic_class = id->flow.traffic_class;
	request->hop_limit = id->flow.hop_limit;
}

int cm_connect(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters)
{
	struct cm_message request = cm_message_for(id, cm_is_datagram(id) ? CM_SIDR_REQ : CM_REQ);

	if (id->state != CM_ROUTE_RESOLVED || !parameters->valid ||
	    id->qp_type == IBV_QPT_XRC_RECV ||
	    add_private_data(&request, CM_IP_HEADER_SIZE, parameters->private_data,
			     parameters->private_data_len))
		return -EINVAL;
	cm_encode_addresses(&id->source, &id->destination, request.private_data);
	request.transaction = id->transaction = cm_random(cm);
	request.service_id = cm_service_id(id, &id->destination);
	id->connection.retry_count = min_u64(parameters->retry_count, MAX_RETRY_COUNT);
	offer_qp(cm, id, parameters, &request);
	describe_path(id, &request);
	if (id->qp_type == IBV_QPT_XRC_SEND)
		describe_xrc_initiator(&request);
	send_until_answered(cm, id, &request, CM_REQUEST_SENT);
	return 0;
}

static int answer_datagram_request(struct cm *cm, struct cm_id *id, enum sidr_status status,
				   const uint8_t *data, unsigned int length)
{
	struct cm_message reply = cm_message_for(id, CM_SIDR_REP);

	if (id->state != CM_REQUEST_RECEIVED || add_private_data(&reply, 0, data, length))
		return -EINVAL;
	reply.status = status;
	reply.service_id = cm_service_id(id, &id->source);
	reply.qpn = id->connection.local_qpn;
	reply.qkey = id->qkey;
	send_and_close(cm, id, &reply);
	return 0;
}

int cm_accept(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters)
{
	struct cm_message reply = cm_message_for(id, CM_REP);

	if (!parameters->valid) { /* the active side, whose QP is now ready */
		if (id->state != CM_REPLY_RECEIVED)
			return -EINVAL;
		id->state = CM_ESTABLISHED;
		cm_send_bare(cm, id, CM_RTU);
		return 0;
	}
	if (id->state != CM_REQUEST_RECEIVED)
		return -EINVAL;
	offer_qp(cm, id, parameters, &reply);
	if (cm_is_datagram(id)) {
		id->qkey = parameters->qkey ? parameters->qkey : id->qkey;
		return answer_datagram_request(cm, id, SIDR_SUCCESS, parameters->private_data,
					       parameters->private_data_len);
	}
	if (add_private_data(&reply, 0, parameters->private_data, parameters->private_data_len)) {
		/* Linux rejects the request when an accept fails. */
		cm_reject(cm, id, REJECT_CONSUMER, NULL, 0);
		return -EINVAL;
	}
	if (id->qp_type == IBV_QPT_XRC_RECV)
		describe_xrc_target(&reply);
	reply.ack_delay = MIN_ACK_TIMEOUT;
	send_until_answered(cm, id, &reply, CM_REPLY_SENT);
	return 0;
}

int cm_reject(struct cm *cm, struct cm_id *id, enum reject_reason reason, const uint8_t *data,
	      unsigned int length)
{
	struct cm_message rejection = cm_message_for(id, CM_REJ);

	if (cm_is_datagram(id))
		return answer_datagram_request(cm, id, SIDR_REJECT, data, length);
	if (id->state < CM_REQUEST_SENT || id->state > CM_REPLY_RECEIVED ||
	    add_private_data(&rejection, 0, data, length))
		return -EINVAL;
	rejection.reason = reason;
	rejection.answered = id->state == CM_REQUEST_RECEIVED ? ANSWERS_REQUEST
			     : id->state == CM_REPLY_RECEIVED ? ANSWERS_REPLY
							      : ANSWERS_OTHER;
	if (reason == REJECT_TIMEOUT) { /* we do not know the peer's ID yet; it looks by GUID */
		rejection.guid = be64toh(cm->state->devices[id->device].guid);
		rejection.info_length = sizeof(rejection.guid);
	}
	send_and_close(cm, id, &rejection);
	return 0;
}

void cm_establish(struct cm *cm, struct cm_id *id)
{
	timer_cancel(&cm->timers, &id->timer);
	id->state = CM_ESTABLISHED;
	cm_raise(cm, id, EVENT_ESTABLISHED, 0);
}

int cm_disconnect(struct cm *cm, struct cm_id *id)
{
	struct cm_message request = cm_message_for(id, CM_DREQ);

	/* As on Linux, it does nothing to a listener or a datagram identifier, and succeeds. */
	if (id->state < CM_LISTENING || id->device < 0)
		return -EINVAL;
	/* Data can overtake the RTU, so the program may disconnect before that arrives. */
	if (id->state == CM_ESTABLISHED || id->state == CM_REPLY_SENT) {
		request.transaction = id->transaction = cm_random(cm);
		request.qpn = id->connection.remote_qpn;
		send_until_answered(cm, id, &request, CM_DISCONNECT_SENT);
	} else if (id->state == CM_DISCONNECT_RECEIVED) {
		cm_send_bare(cm, id, CM_DREP);
		cm_enter_time_wait(cm, id);
	}
	return 0;
}

void cm_abandon(struct cm *cm, struct cm_id *id)
{
	if (id->state == CM_ADDRESS_QUERY || (id->state == CM_REQUEST_SENT && cm_is_datagram(id)))
		timer_cancel(&cm->timers, &id->timer);
	else if (id->state >= CM_REQUEST_SENT && id->state <= CM_REPLY_RECEIVED)
		cm_reject(cm, id, id->state == CM_REQUEST_SENT ? REJECT_TIMEOUT : REJECT_CONSUMER,
			  NULL, 0);
	else if (id->state == CM_ESTABLISHED || id->state == CM_DISCONNECT_RECEIVED)
		cm_disconnect(cm, id);
}

static bool retry(struct cm *cm, struct cm_id *id)
{
	if (cm->now >= id->mra_deadline && id->retries++ >= MAX_RETRIES)
		return false;
	cm->ops->send(cm, id->device, &id->flow, id->sent);
	timer_set(&cm->timers, &id->timer,
		  cm->now + (id->mra_deadline
				     ? LONGEST_RETRY
				     : min_u64(FIRST_RETRY << id->retries, LONGEST_RETRY)));
	return true;
}

static void expire(struct cm *cm, struct cm_id *id)
{
	if (id->state == CM_ADDRESS_QUERY) {
		cm_check_neighbour(cm, id);
		return;
	}
	if (id->state == CM_TIME_WAIT) {
		cm_raise(cm, id, EVENT_TIMEWAIT_EXIT, 0);
	} else if (id->state != CM_CLOSED) {
		if (retry(cm, id))
			return;
		if (id->state == CM_DISCONNECT_SENT) {
			cm_raise(cm, id, EVENT_DISCONNECTED, -ETIMEDOUT);
			cm_enter_time_wait(cm, id);
			return;
		}
		cm_raise(cm, id, EVENT_UNREACHABLE, -ETIMEDOUT);
	}
	cm_id_close(cm, id);
}

void cm_expire(struct cm *cm)
{
	struct timer *timer;

	while ((timer = timers_take_due(&cm->timers, cm->now)))
		expire(cm, container_of(timer, struct cm_id, timer));
}
