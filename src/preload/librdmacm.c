/* The functions of librdmacm, for the trace and for faults on calls. */
#include "preload/rdma_core.h"

RDMA_LIST_CALL("RDMACM_1.0", struct ibv_context **, rdma_get_devices)
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_getaddrinfo,
	  (const char *node, const char *service, const struct rdma_addrinfo *hints,
	   struct rdma_addrinfo **res),
	  (node, service, hints, res))
RDMA_CALL("RDMACM_1.0", NULL, struct rdma_event_channel *, rdma_create_event_channel, (void), ())
RDMA_VOID_CALL("RDMACM_1.0", rdma_destroy_event_channel, (struct rdma_event_channel * channel),
	       (channel))
RDMA_CALL_SHOWN("RDMACM_1.0", MINUS_ONE_, int, rdma_get_cm_event,
		(struct rdma_event_channel * channel, struct rdma_cm_event **event),
		(channel, event),
		SHOW_ALL(channel) call_note_wait(&call, channel ? channel->fd : -1))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_ack_cm_event, (struct rdma_cm_event * event), (event))

RDMA_CALL_SHOWN("RDMACM_1.0", MINUS_ONE_, int, rdma_create_id,
		(struct rdma_event_channel * channel, struct rdma_cm_id **id, void *context,
		 enum rdma_port_space ps),
		(channel, id, context, ps), SHOW_ALL(channel, context, ps))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_migrate_id,
	  (struct rdma_cm_id * id, struct rdma_event_channel *channel), (id, channel))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_set_option,
	  (struct rdma_cm_id * id, int level, int optname, void *optval, size_t optlen),
	  (id, level, optname, optval, optlen))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_destroy_id, (struct rdma_cm_id * id), (id))
RDMA_CALL_SHOWN("RDMACM_1.0", MINUS_ONE_, int, rdma_create_ep,
		(struct rdma_cm_id * *id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		 struct ibv_qp_init_attr *attr),
		(id, res, pd, attr), SHOW_ALL(res, pd, attr))
RDMA_VOID_CALL("RDMACM_1.0", rdma_destroy_ep, (struct rdma_cm_id * id), (id))

RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_create_qp,
	  (struct rdma_cm_id * id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr),
	  (id, pd, attr))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_create_qp_ex,
	  (struct rdma_cm_id * id, struct ibv_qp_init_attr_ex *attr), (id, attr))
RDMA_CALL("RDMACM_1.2", MINUS_ONE, int, rdma_init_qp_attr,
	  (struct rdma_cm_id * id, struct ibv_qp_attr *attr, int *attr_mask), (id, attr, attr_mask))
RDMA_VOID_CALL("RDMACM_1.0", rdma_destroy_qp, (struct rdma_cm_id * id), (id))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_create_srq,
	  (struct rdma_cm_id * id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr),
	  (id, pd, attr))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_create_srq_ex,
	  (struct rdma_cm_id * id, struct ibv_srq_init_attr_ex *attr), (id, attr))
RDMA_VOID_CALL("RDMACM_1.0", rdma_destroy_srq, (struct rdma_cm_id * id), (id))

RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_bind_addr,
	  (struct rdma_cm_id * id, struct sockaddr *addr), (id, addr))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_listen, (struct rdma_cm_id * id, int backlog),
	  (id, backlog))
RDMA_CALL_SHOWN("RDMACM_1.0", MINUS_ONE_, int, rdma_get_request,
		(struct rdma_cm_id * listen, struct rdma_cm_id **id), (listen, id),
		SHOW_ALL(listen) call_note_wait(&call, listen->channel->fd))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_resolve_addr,
	  (struct rdma_cm_id * id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
	   int timeout_ms),
	  (id, src_addr, dst_addr, timeout_ms))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_resolve_route,
	  (struct rdma_cm_id * id, int timeout_ms), (id, timeout_ms))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_connect,
	  (struct rdma_cm_id * id, struct rdma_conn_param *conn_param), (id, conn_param))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_accept,
	  (struct rdma_cm_id * id, struct rdma_conn_param *conn_param), (id, conn_param))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_reject,
	  (struct rdma_cm_id * id, const void *private_data, uint8_t length),
	  (id, private_data, length))
RDMA_CALL("RDMACM_1.3", MINUS_ONE, int, rdma_reject_ece,
	  (struct rdma_cm_id * id, const void *private_data, uint8_t length),
	  (id, private_data, length))
RDMA_CALL("RDMACM_1.2", MINUS_ONE, int, rdma_establish, (struct rdma_cm_id * id), (id))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_notify,
	  (struct rdma_cm_id * id, enum ibv_event_type event), (id, event))
RDMA_CALL("RDMACM_1.3", MINUS_ONE, int, rdma_set_local_ece, (struct rdma_cm_id * id, void *ece),
	  (id, ece))
RDMA_CALL("RDMACM_1.3", MINUS_ONE, int, rdma_get_remote_ece, (struct rdma_cm_id * id, void *ece),
	  (id, ece))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_disconnect, (struct rdma_cm_id * id), (id))

RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_join_multicast,
	  (struct rdma_cm_id * id, struct sockaddr *addr, void *context), (id, addr, context))
RDMA_CALL("RDMACM_1.1", MINUS_ONE, int, rdma_join_multicast_ex,
	  (struct rdma_cm_id * id, struct rdma_cm_join_mc_attr_ex *attr, void *context),
	  (id, attr, context))
RDMA_CALL("RDMACM_1.0", MINUS_ONE, int, rdma_leave_multicast,
	  (struct rdma_cm_id * id, struct sockaddr *addr), (id, addr))
