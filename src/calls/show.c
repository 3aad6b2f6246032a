#include "calls/show.h"

#include "calls/census.h"
#include "calls/names.h"
#include "calls/state.h"
#include "device/verb_names.h"
#include "objects/qp.h"
#include "verbs/lookup.h"

void show_name(struct call *call, const char *name)
{
	call_print(call, "%s%s=", call->record.text[1] ? ", " : "", name);
}

void show_signed(struct call *call, long value)
{
	call_print(call, "%ld", value);
}

void show_unsigned(struct call *call, unsigned long value)
{
	call_print(call, value >> 32 ? "%#lx" : "%lu", value);
}

bool show_unless_null(struct call *call, const void *pointer)
{
	if (!pointer)
		call_print(call, "NULL");
	return pointer;
}

void show_string(struct call *call, const char *string)
{
	if (show_unless_null(call, string))
		call_print(call, "\"%.100s\"", string);
}

void show_pointer(struct call *call, const void *pointer)
{
	if (show_unless_null(call, pointer))
		call_print(call, "%p", pointer);
}

static void note_device(struct call *call, const struct ibv_device *device)
{
	if (call->subject.device < 0)
		call->subject.device = calls_find_device(device->name);
}

void note_context(struct call *call, struct ibv_context *context)
{
	if (context && context->device)
		note_device(call, context->device);
}

void show_device(struct call *call, struct ibv_device *device)
{
	if (!show_unless_null(call, device))
		return;
	note_device(call, device);
	call_print(call, "%.*s", (int)sizeof(device->name), device->name);
}

void show_context(struct call *call, struct ibv_context *context)
{
	if (show_unless_null(call, context))
		show_device(call, context->device);
}

/* Objects go by their handles, which are short, and the same from run to run. */
#define SHOW_BY_HANDLE(kind)                                           \
	void show_##kind(struct call *call, struct ibv_##kind *object) \
	{                                                              \
		if (!show_unless_null(call, object))                   \
			return;                                        \
		note_context(call, object->context);                   \
		call_print(call, #kind "#%u", object->handle);         \
	}

SHOW_BY_HANDLE(pd)
SHOW_BY_HANDLE(ah)
SHOW_BY_HANDLE(cq)
SHOW_BY_HANDLE(srq)

void show_cq_ex(struct call *call, struct ibv_cq_ex *cq)
{
	show_cq(call, (struct ibv_cq *)cq);
}

void show_mr(struct call *call, struct ibv_mr *mr)
{
	if (!show_unless_null(call, mr))
		return;
	note_context(call, mr->context);
	call_print(call, "{lkey=%#x, rkey=%#x}", mr->lkey, mr->rkey);
}

void show_mw(struct call *call, struct ibv_mw *mw)
{
	if (!show_unless_null(call, mw))
		return;
	note_context(call, mw->context);
	call_print(call, "{rkey=%#x}", mw->rkey);
}

void show_dm(struct call *call, struct ibv_dm *dm)
{
	note_context(call, dm ? dm->context : NULL);
	show_pointer(call, dm);
}

void show_td(struct call *call, struct ibv_td *td)
{
	note_context(call, td ? td->context : NULL);
	show_pointer(call, td);
}

void show_xrcd(struct call *call, struct ibv_xrcd *xrcd)
{
	note_context(call, xrcd ? xrcd->context : NULL);
	show_pointer(call, xrcd);
}

void show_comp_channel(struct call *call, struct ibv_comp_channel *channel)
{
	if (!show_unless_null(call, channel))
		return;
	note_context(call, channel->context);
	call_print(call, "fd#%d", channel->fd);
}

void show_qp(struct call *call, struct ibv_qp *qp)
{
	struct qp_object *object = qp ? verbs_lookup(qp, qp->handle) : NULL;

	if (!show_unless_null(call, qp))
		return;
	note_context(call, qp->context);
	call->subject.qpn = qp->qp_num;
	call_print(call, "%#x", qp->qp_num);
	if (!object)
		return;
	call->subject.peer = qp_transport(object)->path.flow.dgid;
	census_add_qp(object);
}

void show_gid(struct call *call, const union ibv_gid *gid)
{
	if (show_unless_null(call, gid))
		call_print(call, "%s", gid_format(gid).text);
}

void show_ah_attr(struct call *call, struct ibv_ah_attr *attr)
{
	if (!show_unless_null(call, attr))
		return;
	call->subject.peer = attr->grh.dgid;
	call_print(call, "{is_global=%u, dgid=%s, sgid_index=%u}", attr->is_global,
		   gid_format(&attr->grh.dgid).text, attr->grh.sgid_index);
}

void show_cq_init_attr(struct call *call, struct ibv_cq_init_attr_ex *attr)
{
	if (show_unless_null(call, attr))
		call_print(call, "{cqe=%u, wc_flags=%#llx}", attr->cqe,
			   (unsigned long long)attr->wc_flags);
}

void show_srq_init_attr(struct call *call, struct ibv_srq_init_attr *attr)
{
	if (show_unless_null(call, attr))
		call_print(call, "{max_wr=%u, max_sge=%u}", attr->attr.max_wr, attr->attr.max_sge);
}

void show_qp_init_attr(struct call *call, struct ibv_qp_init_attr *attr)
{
	if (show_unless_null(call, attr))
		call_print(
			call,
			"{qp_type=%s, max_send_wr=%u, max_recv_wr=%u, max_send_sge=%u, max_recv_sge=%u, max_inline_data=%u, sq_sig_all=%d}",
			name_of_qp_type(attr->qp_type), attr->cap.max_send_wr,
			attr->cap.max_recv_wr, attr->cap.max_send_sge, attr->cap.max_recv_sge,
			attr->cap.max_inline_data, attr->sq_sig_all);
}

/* It begins as the plain one does. */
void show_qp_init_attr_ex(struct call *call, struct ibv_qp_init_attr_ex *attr)
{
	show_qp_init_attr(call, (struct ibv_qp_init_attr *)attr);
}

static void show_flags_of(struct call *call, const char *name, unsigned int access)
{
	show_name(call, name);
	if (call->traced)
		append_access_flags(call->record.text, TRACE_TEXT_SIZE, access);
}

void show_access(struct call *call, unsigned int access)
{
	show_flags_of(call, "access", access);
}

#define SHOW_CHANGE(bit, field, format, value)                           \
	do {                                                             \
		if (mask & IBV_QP_##bit)                                 \
			call_print(call, ", " #field "=" format, value); \
	} while (0)
#define SHOW_NUMBER(bit, field, format) SHOW_CHANGE(bit, field, format, attr->field)

static void show_timers(struct call *call, const struct ibv_qp_attr *attr, int mask)
{
	SHOW_NUMBER(TIMEOUT, timeout, "%u");
	SHOW_NUMBER(RETRY_CNT, retry_cnt, "%u");
	SHOW_NUMBER(RNR_RETRY, rnr_retry, "%u");
	SHOW_NUMBER(MIN_RNR_TIMER, min_rnr_timer, "%u");
}

static void show_connection(struct call *call, const struct ibv_qp_attr *attr, int mask)
{
	SHOW_CHANGE(PATH_MTU, path_mtu, "%u", 128U << attr->path_mtu % 8);
	SHOW_NUMBER(DEST_QPN, dest_qp_num, "%#x");
	SHOW_NUMBER(RQ_PSN, rq_psn, "%#x");
	SHOW_NUMBER(SQ_PSN, sq_psn, "%#x");
	SHOW_NUMBER(MAX_QP_RD_ATOMIC, max_rd_atomic, "%u");
	SHOW_NUMBER(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, "%u");
}

void show_qp_changes(struct call *call, struct ibv_qp_attr *attr, int mask)
{
	if (!attr)
		return;
	SHOW_CHANGE(STATE, qp_state, "%s", qp_state_name(attr->qp_state));
	SHOW_NUMBER(PORT, port_num, "%u");
	SHOW_NUMBER(QKEY, qkey, "%#x");
	if (mask & IBV_QP_ACCESS_FLAGS)
		show_flags_of(call, "qp_access_flags", attr->qp_access_flags);
	if (mask & IBV_QP_AV) {
		show_name(call, "ah_attr");
		show_ah_attr(call, &attr->ah_attr);
	}
	show_connection(call, attr, mask);
	show_timers(call, attr, mask);
	call_print(call, ", attr_mask=%#x", mask);
}

void show_gid_output(struct call *call, const void *output)
{
	show_name(call, "gid");
	show_gid(call, output);
}

void show_cq_output(struct call *call, const void *output)
{
	show_name(call, "cq");
	show_cq(call, *(struct ibv_cq *const *)output);
}

void show_async_output(struct call *call, const void *output)
{
	call_print(call, ", %s",
		   async_event_name(((const struct ibv_async_event *)output)->event_type));
}

void show_no_output(struct call *call, const void *output)
{
}
