#include "calls/data_path.h"

#include "base/compat.h"
#include "base/errno_name.h"
#include "calls/call.h"
#include "calls/census.h"
#include "calls/names.h"
#include "check/layer.h"
#include "transport/wqe.h"

static const enum call_name call_of[VERBS] = {
	[VERB_POST_SEND] = CALL_ibv_post_send,
	[VERB_WR_COMPLETE] = CALL_ibv_wr_complete,
	[VERB_BIND_MW] = CALL_ibv_bind_mw,
	[VERB_POST_RECV] = CALL_ibv_post_recv,
	[VERB_POST_SRQ_RECV] = CALL_ibv_post_srq_recv,
	[VERB_POLL_CQ] = CALL_ibv_poll_cq,
	[VERB_START_POLL] = CALL_ibv_start_poll,
	[VERB_NEXT_POLL] = CALL_ibv_next_poll,
	[VERB_REQ_NOTIFY_CQ] = CALL_ibv_req_notify_cq,
};

/* The call that this thread is in. */
static THREAD_LOCAL struct {
	enum verb verb;
	uint64_t began;
} current;

static const struct qp *qp_of(struct object *object)
{
	return object->kind == OBJECT_QP ? qp_transport((struct qp_object *)object) : NULL;
}

static void begin_record(struct trace_record *record, enum trace_type type, struct object *object)
{
	const struct qp *qp = qp_of(object);

	*record = (struct trace_record){ .type = type,
					 .qpn = qp ? qp->qpn : 0,
					 .time = current.began,
					 .duration = clock_now() - current.began,
					 .text = "(" };
	copy_string(record->name, sizeof(record->name), verb_names[current.verb]);
	if (!qp)
		text_append(record->text, sizeof(record->text),
			    object->kind == OBJECT_CQ ? "cq=cq#%u" : "srq=srq#%u, ",
			    object->handle);
}

#define print(record, ...) text_append((record)->text, TRACE_TEXT_SIZE, __VA_ARGS__)

/* A request that was taken has a line of its own, and an empty poll has none. */
static void after(enum verb verb, struct object *object, int result)
{
	struct trace_record record;

	if (!trace_is_on() ||
	    (result >= 0 && !(result && call_infos[call_of[verb]].traits & CALL_POLLS)))
		return;
	begin_record(&record, TRACE_CALL, object);
	if (result < 0)
		print(&record, ") = %s", errno_name(-result) ?: strerror(-result));
	else
		print(&record, ") = %d", verb == VERB_POLL_CQ ? result : 0);
	trace_write(&record);
}

/* A bit for the enum traffic_class of a request, or 0. */
static uint32_t class_of(int opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_SEND_WITH_INV:
		return 1 << TRAFFIC_SEND;
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
	case IBV_WR_ATOMIC_WRITE:
		return 1 << TRAFFIC_WRITE;
	case IBV_WR_RDMA_READ:
		return 1 << TRAFFIC_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return 1 << TRAFFIC_ATOMIC;
	default:
		return 0;
	}
}

static int before(enum verb verb, struct object *object, int opcode)
{
	const struct qp *qp = qp_of(object);
	struct fault_call subject = { .name = call_of[verb],
				      .device = (int)object->context->device_index,
				      .classes = class_of(opcode) };
	int error;

	current.verb = verb;
	current.began = trace_is_on() ? clock_now() : 0;
	if (qp) {
		subject.qpn = qp->qpn;
		subject.peer = qp->path.flow.dgid;
	}
	error = call_draw_fault(&subject, false);
	if (error)
		after(verb, object, -error);
	return -error;
}

static bool is_local(const struct send_wqe *wqe)
{
	return wqe->opcode == IBV_WR_BIND_MW || wqe->opcode == IBV_WR_LOCAL_INV;
}

static bool is_send(const struct send_wqe *wqe)
{
	return class_of(wqe->opcode) == 1 << TRAFFIC_SEND;
}

static void trace_send(struct qp_object *object, const struct send_wqe *wqe)
{
	const struct qp *qp = qp_transport(object);
	struct trace_record record;

	begin_record(&record, TRACE_SEND, &object->object);
	record.wr_id = wqe->wr_id;
	record.peer_qpn = qp->service.connected ? qp->attr.dest_qp_num : wqe->datagram.qpn;
	if (wqe->flags & IBV_SEND_SIGNALED || qp->signals_all)
		record.flags |= TRACE_SIGNALED;
	if (!qp->service.connected)
		record.flags |= TRACE_DATAGRAM;
	if (is_send(wqe) || wqe->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		record.flags |= TRACE_TAKES_RECEIVE;
	print(&record,
	      "wr_id=%#llx, opcode=%s, length=%llu, send_flags=", (unsigned long long)wqe->wr_id,
	      name_of_wr_opcode(wqe->opcode), (unsigned long long)wqe->length);
	append_send_flags(record.text, sizeof(record.text), wqe->flags);
	if (!qp->service.connected)
		print(&record, ", remote_qpn=%#x", record.peer_qpn);
	else if (!is_send(wqe) && !is_local(wqe))
		print(&record, ", remote_addr=%#llx, rkey=%#x",
		      (unsigned long long)wqe->remote.address, wqe->remote.rkey);
	if (qp->service.opcode_prefix == SERVICE_XRC && !is_local(wqe))
		print(&record, ", remote_srqn=%#x", wqe->remote.srqn);
	print(&record, ") = 0");
	trace_write(&record);
}

static void sends_posted(struct qp_object *qp, uint32_t first, uint32_t end,
			 const struct ibv_send_wr *list)
{
	for (uint32_t i = first; i != end; i++) {
		const struct send_wqe *wqe = wqe_at(qp_transport(qp), i);

		if (!is_local(wqe))
			census_count_sent(qp_transport(qp));
		if (trace_is_on())
			trace_send(qp, wqe);
	}
}

static void receive_posted(struct object *queue, const struct ibv_recv_wr *request)
{
	unsigned long long length = 0;
	struct trace_record record;

	if (!trace_is_on())
		return;
	for (int i = 0; i < request->num_sge; i++)
		length += request->sg_list[i].length;
	begin_record(&record, TRACE_RECEIVE, queue);
	record.wr_id = request->wr_id;
	print(&record, "wr_id=%#llx, length=%llu) = 0", (unsigned long long)request->wr_id, length);
	trace_write(&record);
}

static void polled(struct cq_object *cq, const struct ibv_wc *wc)
{
	struct trace_record record = { .type = TRACE_COMPLETION,
				       .qpn = wc->qp_num,
				       .wr_id = wc->wr_id,
				       .status = wc->status,
				       .name = "completion" };

	if (wc->status == IBV_WC_SUCCESS && wc->opcode & IBV_WC_RECV) {
		record.flags = TRACE_TAKES_RECEIVE;
		record.peer_qpn = wc->wc_flags & IBV_WC_GRH ? wc->src_qp : 0;
		census_count_received(wc->qp_num);
	}
	if (!trace_is_on())
		return;
	print(&record, "wr_id=%#llx", (unsigned long long)wc->wr_id);
	if (wc->status == IBV_WC_SUCCESS) /* else the other fields mean nothing */
		print(&record, ", opcode=%s, byte_len=%u", name_of_wc_opcode(wc->opcode),
		      wc->byte_len);
	if (wc->status == IBV_WC_SUCCESS && wc->wc_flags & IBV_WC_WITH_IMM)
		print(&record, ", imm_data=%#x", be32toh(wc->imm_data));
	if (record.peer_qpn)
		print(&record, ", src_qp=%#x", record.peer_qpn);
	trace_write(&record);
}

static void armed(struct cq_object *cq, bool solicited_only)
{
	struct trace_record record;

	if (!trace_is_on())
		return;
	begin_record(&record, TRACE_CALL, &cq->object);
	print(&record, ", solicited_only=%d) = 0", solicited_only);
	trace_write(&record);
}

void data_path_watch(struct process *process)
{
	static const struct layer layer = { .before = before,
					    .after = after,
					    .sends_posted = sends_posted,
					    .receive_posted = receive_posted,
					    .polled = polled,
					    .armed = armed };

	process->follow_rules = data_path_watch;
	if (!calls_are_watched())
		return;
	layer_add(&layer);
	layers_cover(process);
}
