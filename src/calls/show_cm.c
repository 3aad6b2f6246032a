/* The part of show.h for librdmacm's types. */
#include "base/guard.h"
#include "calls/show.h"
#include "objects/qp.h"
#include "verbs/lookup.h"

void show_event_channel(struct call *call, struct rdma_event_channel *channel)
{
	if (show_unless_null(call, channel))
		call_print(call, "fd#%d", channel->fd);
}

static bool is_ip(const struct sockaddr *address)
{
	return address->sa_family == AF_INET || address->sa_family == AF_INET6;
}

/* The pointer dangles in a program that has used ibv_destroy_qp() for rdma_destroy_qp(). */
static void note_qp(struct call *call, const struct rdma_cm_id *id)
{
	struct ibv_qp *shell = id->qp;
	struct qp_object *qp;
	uint32_t handle;

	if (shell && !guard_copy(&handle, &shell->handle, sizeof(handle)) &&
	    (qp = verbs_lookup(shell, handle)) && qp->object.kind == OBJECT_QP)
		call->subject.qpn = shell->qp_num;
}

void show_cm_id(struct call *call, struct rdma_cm_id *id)
{
	show_pointer(call, id);
	if (!id)
		return;
	note_context(call, id->verbs);
	note_qp(call, id);
	if (is_ip(&id->route.addr.dst_addr))
		call->subject.peer = gid_from_sockaddr((void *)&id->route.addr.dst_addr);
}

/* Its identifier may be gone: a program can destroy a refused request before it acknowledges. */
void show_cm_event(struct call *call, struct rdma_cm_event *event)
{
	static const char *const names[] = {
		"ADDR_RESOLVED",     "ADDR_ERROR",	 "ROUTE_RESOLVED", "ROUTE_ERROR",
		"CONNECT_REQUEST",   "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
		"REJECTED",	     "ESTABLISHED",	 "DISCONNECTED",   "DEVICE_REMOVAL",
		"MULTICAST_JOIN",    "MULTICAST_ERROR",	 "ADDR_CHANGE",	   "TIMEWAIT_EXIT",
		"ADDRINFO_RESOLVED", "ADDRINFO_ERROR",	 "USER",	   "INTERNAL",
	};

	if (show_unless_null(call, event))
		call_print(call, "{RDMA_CM_EVENT_%s, status=%d, id=%p}",
			   event->event < ARRAY_SIZE(names) ? names[event->event] : "?",
			   event->status, event->id);
}

void show_conn_param(struct call *call, struct rdma_conn_param *parameters)
{
	if (show_unless_null(call, parameters))
		call_print(
			call,
			"{private_data_len=%u, responder_resources=%u, initiator_depth=%u, retry_count=%u, rnr_retry_count=%u}",
			parameters->private_data_len, parameters->responder_resources,
			parameters->initiator_depth, parameters->retry_count,
			parameters->rnr_retry_count);
}

void show_address(struct call *call, struct sockaddr *address)
{
	union ibv_gid gid;

	if (!address || !is_ip(address)) {
		show_pointer(call, address);
		return;
	}
	gid = gid_from_sockaddr((void *)address);
	call_print(call, address->sa_family == AF_INET ? "%s:%u" : "[%s]:%u", gid_format(&gid).text,
		   sockaddr_port((void *)address));
}

void show_cm_id_output(struct call *call, const void *output)
{
	show_name(call, "id");
	show_cm_id(call, *(struct rdma_cm_id *const *)output);
}

void show_cm_event_output(struct call *call, const void *output)
{
	struct rdma_cm_event *event = *(struct rdma_cm_event *const *)output;

	show_name(call, "event");
	show_cm_event(call, event);
	if (event->id)
		note_qp(call, event->id);
}
