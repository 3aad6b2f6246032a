/*
 * A call's arguments and results, by their types. Each function adds its value to the trace's text,
 * and notes the device, the QP and the peer that it belongs to, for the rules' selectors.
 */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "calls/call.h"

/* An argument, with its name. */
#define SHOW(call, value) (show_name(call, #value), SHOW_VALUE(call, value))
#define SHOW_VALUE(call, value) \
	_Generic((value),                                          \
		int: show_signed,                                  \
		long: show_signed,                                 \
		uint8_t: show_unsigned,                            \
		uint16_t: show_unsigned,                           \
		unsigned int: show_unsigned,                       \
		unsigned long: show_unsigned,                      \
		const char *: show_string,                         \
		struct ibv_device *: show_device,                  \
		struct ibv_context *: show_context,                \
		struct ibv_pd *: show_pd,                          \
		struct ibv_mr *: show_mr,                          \
		struct ibv_mw *: show_mw,                          \
		struct ibv_dm *: show_dm,                          \
		struct ibv_td *: show_td,                          \
		struct ibv_xrcd *: show_xrcd,                      \
		struct ibv_ah *: show_ah,                          \
		struct ibv_comp_channel *: show_comp_channel,      \
		struct ibv_cq *: show_cq,                          \
		struct ibv_cq_ex *: show_cq_ex,                    \
		struct ibv_srq *: show_srq,                        \
		struct ibv_qp *: show_qp,                          \
		const union ibv_gid *: show_gid,                   \
		struct ibv_ah_attr *: show_ah_attr,                \
		struct ibv_cq_init_attr_ex *: show_cq_init_attr,   \
		struct ibv_srq_init_attr *: show_srq_init_attr,    \
		struct ibv_qp_init_attr *: show_qp_init_attr,      \
		struct ibv_qp_init_attr_ex *: show_qp_init_attr_ex, \
		struct rdma_event_channel *: show_event_channel,   \
		struct rdma_cm_id *: show_cm_id,                   \
		struct rdma_cm_event *: show_cm_event,             \
		struct rdma_conn_param *: show_conn_param,         \
		struct sockaddr *: show_address,                   \
		default: show_pointer)(call, value)

/* What a call that has succeeded has stored through an argument. Other types show nothing. */
#define SHOW_OUTPUT(call, value) \
	_Generic((value),                                      \
		union ibv_gid *: show_gid_output,              \
		struct ibv_cq **: show_cq_output,              \
		struct ibv_async_event *: show_async_output,   \
		struct rdma_cm_id **: show_cm_id_output,       \
		struct rdma_cm_event **: show_cm_event_output, \
		default: show_no_output)(call, (const void *)(uintptr_t)(value))

void show_name(struct call *call, const char *name);
void show_signed(struct call *call, long value);
void show_unsigned(struct call *call, unsigned long value);
void show_string(struct call *call, const char *string);
void show_pointer(struct call *call, const void *pointer);
/* Shows NULL, and returns whether the pointer is anything else. */
bool show_unless_null(struct call *call, const void *pointer);

/* Notes the device, and shows nothing. */
void note_context(struct call *call, struct ibv_context *context);
void show_device(struct call *call, struct ibv_device *device);
void show_context(struct call *call, struct ibv_context *context);
void show_pd(struct call *call, struct ibv_pd *pd);
void show_mr(struct call *call, struct ibv_mr *mr);
void show_mw(struct call *call, struct ibv_mw *mw);
void show_dm(struct call *call, struct ibv_dm *dm);
void show_td(struct call *call, struct ibv_td *td);
void show_xrcd(struct call *call, struct ibv_xrcd *xrcd);
void show_ah(struct call *call, struct ibv_ah *ah);
void show_comp_channel(struct call *call, struct ibv_comp_channel *channel);
void show_cq(struct call *call, struct ibv_cq *cq);
void show_cq_ex(struct call *call, struct ibv_cq_ex *cq);
void show_srq(struct call *call, struct ibv_srq *srq);
void show_qp(struct call *call, struct ibv_qp *qp);
void show_gid(struct call *call, const union ibv_gid *gid);
void show_ah_attr(struct call *call, struct ibv_ah_attr *attr);
void show_cq_init_attr(struct call *call, struct ibv_cq_init_attr_ex *attr);
void show_srq_init_attr(struct call *call, struct ibv_srq_init_attr *attr);
void show_qp_init_attr(struct call *call, struct ibv_qp_init_attr *attr);
void show_qp_init_attr_ex(struct call *call, struct ibv_qp_init_attr_ex *attr);
/* These two show the names as well. */
void show_qp_changes(struct call *call, struct ibv_qp_attr *attr, int mask);
void show_access(struct call *call, unsigned int access);

void show_event_channel(struct call *call, struct rdma_event_channel *channel);
void show_cm_id(struct call *call, struct rdma_cm_id *id);
void show_cm_event(struct call *call, struct rdma_cm_event *event);
void show_conn_param(struct call *call, struct rdma_conn_param *parameters);
void show_address(struct call *call, struct sockaddr *address);

void show_gid_output(struct call *call, const void *output);
void show_cq_output(struct call *call, const void *output);
void show_async_output(struct call *call, const void *output);
void show_cm_id_output(struct call *call, const void *output);
void show_cm_event_output(struct call *call, const void *output);
void show_no_output(struct call *call, const void *output);
