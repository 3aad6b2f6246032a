/* What the connection manager's files share. */
#pragma once

#include "mgmt/cm.h"

#define RDMA_UDP_QKEY 0x01234567
#define PACKET_LIFE_TIME 15 /* the ACK timeout is twice this: 268 ms */

/* As librdmacm numbers them. */
enum cm_event_type {
	EVENT_ADDR_RESOLVED,
	EVENT_ADDR_ERROR,
	EVENT_ROUTE_RESOLVED,
	EVENT_ROUTE_ERROR,
	EVENT_CONNECT_REQUEST,
	EVENT_CONNECT_RESPONSE,
	EVENT_CONNECT_ERROR,
	EVENT_UNREACHABLE,
	EVENT_REJECTED,
	EVENT_ESTABLISHED,
	EVENT_DISCONNECTED,
	EVENT_DEVICE_REMOVAL,
	EVENT_MULTICAST_JOIN,
	EVENT_MULTICAST_ERROR,
	EVENT_ADDR_CHANGE,
	EVENT_TIMEWAIT_EXIT,
};

enum reject_reason {
	REJECT_TIMEOUT = 4,
	REJECT_INVALID_COMM_ID = 6,
	REJECT_INVALID_SERVICE_ID = 8,
	REJECT_INVALID_TRANSPORT = 9,
	REJECT_STALE_CONNECTION = 10,
	REJECT_INVALID_GID = 12,
	REJECT_INVALID_MTU = 26,
	REJECT_CONSUMER = 28,
	REJECT_VENDOR_OPTION = 35,
};

enum {
	ANSWERS_REQUEST,
	ANSWERS_REPLY,
	ANSWERS_OTHER
};
enum sidr_status {
	SIDR_SUCCESS,
	SIDR_UNSUPPORTED,
	SIDR_REJECT
};

/* cm_id.c */
uint64_t cm_random(struct cm *cm);
int cm_id_create(struct cm *cm, struct cm_channel *channel, uint16_t port_space,
		 enum ibv_qp_type qp_type, struct cm_id **id);
struct cm_id *cm_id_find(const struct cm *cm, uint32_t handle);
void cm_id_destroy(struct cm *cm, struct cm_id *id);
/* Moves to CM_CLOSED, and frees an identifier that the program has destroyed. */
void cm_id_close(struct cm *cm, struct cm_id *id);
void cm_id_migrate(struct cm *cm, struct cm_id *id, struct cm_channel *channel);
/* Returns the event, for its parameters to be filled in. One that nobody can get goes to waste. */
struct rdma_ucm_event_resp *cm_raise(struct cm *cm, struct cm_id *id, enum cm_event_type type,
				     int status);
int cm_take_event(struct cm *cm, struct cm_channel *channel, struct rdma_ucm_event_resp *event);

/* cm_address.c */
int cm_bind(struct cm *cm, struct cm_id *id, const union ip_address *address);
int cm_listen(struct cm *cm, struct cm_id *id, uint32_t backlog);
int cm_resolve_address(struct cm *cm, struct cm_id *id, const union ip_address *source,
		       const union ip_address *destination, struct reason *reason);
int cm_resolve_route(struct cm *cm, struct cm_id *id);
int cm_join(struct cm *cm, struct cm_id *id, const union ip_address *group, uint64_t uid,
	    uint32_t *handle, struct reason *reason);
struct cm_id *cm_find_listener(struct cm *cm, uint16_t port_space, const union ip_address *address);
void cm_set_flow_label(struct cm_id *id, uint32_t label);
struct ib_uverbs_ah_attr cm_address_vector(const struct cm *cm, const struct cm_id *id,
					   const union ibv_gid *destination);

/* cm_connect.c: what the program asks for. */
int cm_connect(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters);
int cm_accept(struct cm *cm, struct cm_id *id, const struct rdma_ucm_conn_param *parameters);
int cm_reject(struct cm *cm, struct cm_id *id, enum reject_reason reason, const uint8_t *data,
	      unsigned int length);
int cm_disconnect(struct cm *cm, struct cm_id *id);
void cm_establish(struct cm *cm, struct cm_id *id);
/* Tells the peer of an identifier that is being destroyed. */
void cm_abandon(struct cm *cm, struct cm_id *id);

struct cm_message cm_message_for(const struct cm_id *id, enum cm_attribute attribute);
void cm_send(struct cm *cm, unsigned int device, const struct flow *flow,
	     const struct cm_message *message);
/* Sends a message that has only the two identifiers. */
void cm_send_bare(struct cm *cm, const struct cm_id *id, enum cm_attribute attribute);
void cm_enter_time_wait(struct cm *cm, struct cm_id *id);

static inline bool cm_is_datagram(const struct cm_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}
