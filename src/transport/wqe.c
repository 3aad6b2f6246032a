/* A send work request's two ends: its checks and its completion. */
#include "transport/internal.h"

#define RC (1 << IBV_QPT_RC)
#define CONNECTED (RC | 1 << IBV_QPT_UC)
#define ANY (CONNECTED | 1 << IBV_QPT_UD)

static const struct wqe_kind kinds[] = {
	[IBV_WR_SEND] = { "a SEND", OP_SEND_ONLY, IBV_WC_SEND, ANY, 0, COUNTER_TX_SEND_REQ },
	[IBV_WR_SEND_WITH_IMM] = { "a SEND", OP_SEND_ONLY_IMM, IBV_WC_SEND, ANY, 0,
				   COUNTER_TX_SEND_REQ },
	[IBV_WR_SEND_WITH_INV] = { "a SEND with invalidate", OP_SEND_ONLY_INV, IBV_WC_SEND, RC, 0,
				   COUNTER_TX_SEND_REQ },
	[IBV_WR_RDMA_WRITE] = { "a WRITE", OP_WRITE_ONLY, IBV_WC_RDMA_WRITE, CONNECTED, 0,
				COUNTER_TX_WRITE_REQ },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { "a WRITE", OP_WRITE_ONLY_IMM, IBV_WC_RDMA_WRITE, CONNECTED,
					 0, COUNTER_TX_WRITE_REQ },
	[IBV_WR_RDMA_READ] = { "a READ", OP_READ_REQUEST, IBV_WC_RDMA_READ, RC, WQE_AWAITS_RESPONSE,
			       COUNTER_TX_READ_REQ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { "a compare-and-swap", OP_COMPARE_SWAP, IBV_WC_COMP_SWAP, RC,
					WQE_AWAITS_RESPONSE, COUNTER_TX_ATOMIC_REQ },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { "a fetch-and-add", OP_FETCH_ADD, IBV_WC_FETCH_ADD, RC,
					  WQE_AWAITS_RESPONSE, COUNTER_TX_ATOMIC_REQ },
	[IBV_WR_ATOMIC_WRITE] = { "an atomic write", OP_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, RC,
				  WQE_AWAITS_RESPONSE, COUNTER_TX_WRITE_REQ },
	[IBV_WR_LOCAL_INV] = { "a local invalidate", 0, IBV_WC_LOCAL_INV, CONNECTED, WQE_LOCAL, 0 },
	[IBV_WR_BIND_MW] = { "a bind", 0, IBV_WC_BIND_MW, CONNECTED, WQE_LOCAL, 0 },
};

const struct wqe_kind *wqe_kind(const struct rxe_send_wqe *wqe)
{
	static const struct wqe_kind unknown; /* as are the table's gaps */
	uint32_t opcode = load_relaxed(&wqe->wr.opcode);

	return opcode < ARRAY_SIZE(kinds) ? &kinds[opcode] : &unknown;
}

struct sge_list wqe_sges(const struct qp *qp, const struct rxe_send_wqe *wqe)
{
	return (struct sge_list){ wqe->dma.sge, min_u64(wqe->dma.num_sge, qp->max_send_sge),
				  qp->pd };
}

void wqe_refuse(struct qp *qp, struct rxe_send_wqe *wqe, enum ibv_wc_status status,
		enum counter counter, const char *cause)
{
	const char *name = wqe_kind(wqe)->name;

	wqe->status = status;
	/* No driver has a counter for a local length error; it only borrows the advice. */
	if (status != IBV_WC_LOC_LEN_ERR)
		qp_count(qp, counter, 1);
	qp_report(qp, counter, "%s %s", name ? name : "a work request", cause);
}

void wqe_refuse_access(struct qp *qp, struct rxe_send_wqe *wqe, const struct access *access,
		       int error)
{
	char text[CAUSE_SIZE];

	wqe_refuse(qp, wqe, IBV_WC_LOC_PROT_ERR, COUNTER_LOCAL_PROTECTION_ERR,
		   memory_describe(qp, access, error, text));
}

/* ibv_wr_set_inline_data() sets no flag: it leaves a length without a scatter list. */
static bool is_inline(const struct rxe_send_wqe *wqe)
{
	return wqe->wr.send_flags & IBV_SEND_INLINE || (!wqe->dma.num_sge && wqe->dma.length);
}

static const char *format_problem(const struct qp *qp, const struct rxe_send_wqe *wqe,
				  const struct wqe_kind *kind)
{
	bool fetches = kind->flags & WQE_AWAITS_RESPONSE && kind->opcode != OP_ATOMIC_WRITE;

	if (!(kind->qp_types >> qp->type & 1))
		return "with an opcode that this type of QP does not have";
	if (kind->flags & WQE_LOCAL)
		return NULL;
	if (kind->flags & WQE_AWAITS_RESPONSE && !qp->attr.max_rd_atomic)
		return "on a QP whose max_rd_atomic is 0";
	if (!is_inline(wqe))
		return wqe->dma.num_sge > qp->max_send_sge ? "with too long a scatter list" : NULL;
	if (fetches)
		return "that is marked inline";
	return wqe->dma.length > qp->max_inline ? "with too much inline data" : NULL;
}

/* Older providers add up a scatter list wrongly, so their total is not used. */
static uint64_t message_length(const struct qp *qp, const struct rxe_send_wqe *wqe)
{
	struct sge_list list = wqe_sges(qp, wqe);
	uint64_t length = 0;

	if (wqe_flags(wqe) & WQE_INLINE)
		return wqe->dma.length;
	for (uint32_t i = 0; i < list.count; i++)
		length += list.sges[i].length;
	return length;
}

static const char *length_problem(const struct qp *qp, const struct wqe_kind *kind, uint64_t length)
{
	enum operation operation = opcode_operation(kind->opcode);

	if (operation == OPERATION_ATOMIC || operation == OPERATION_ATOMIC_WRITE)
		return length == 8 ? NULL : "whose length is not 8";
	if (qp->type == IBV_QPT_UD)
		return length > qp->mtu ? "on a UD QP that is longer than the port's MTU" : NULL;
	return length > MAX_MESSAGE_SIZE ? "of more than 2 GiB" : NULL;
}

/* A bad entry should stop a message before any of it is sent. Sending checks a lone entry. */
static void check_keys(struct qp *qp, struct rxe_send_wqe *wqe, const struct wqe_kind *kind)
{
	bool fetches = kind->flags & WQE_AWAITS_RESPONSE && kind->opcode != OP_ATOMIC_WRITE;
	struct sge_list list = wqe_sges(qp, wqe);
	struct iovec pieces[MAX_SGE];
	struct access access;
	int error;

	if (wqe_flags(wqe) & WQE_INLINE || (list.count <= 1 && !fetches))
		return;
	error = memory_map_list(qp, &list, 0, wqe->dma.length, fetches ? IBV_ACCESS_LOCAL_WRITE : 0,
				pieces, &access);
	if (error)
		wqe_refuse_access(qp, wqe, &access, error);
}

void wqe_prepare(struct qp *qp, struct rxe_send_wqe *wqe)
{
	const struct wqe_kind *kind = wqe_kind(wqe);
	const char *problem = format_problem(qp, wqe, kind);
	uint64_t length;

	transport_add_pending(qp->transport, 1);
	wqe->status = IBV_WC_SUCCESS;
	wqe->first_psn = wqe_end_psn(wqe) = qp->requester.assigned_psn;
	wqe_flags(wqe) = kind->flags | (is_inline(wqe) ? WQE_INLINE : 0);
	if (unlikely(problem)) {
		wqe_refuse(qp, wqe, IBV_WC_LOC_QP_OP_ERR, COUNTER_LOCAL_QP_OP_ERR, problem);
		return;
	}
	if (kind->flags & WQE_LOCAL)
		return;
	length = message_length(qp, wqe);
	problem = length_problem(qp, kind, length);
	if (unlikely(problem)) {
		wqe_refuse(qp, wqe, IBV_WC_LOC_LEN_ERR, NAMED_COUNTERS, problem);
		return;
	}
	wqe->dma.length = length;
	wqe_end_psn(wqe) = qp->requester.assigned_psn += packets_for(length, qp->mtu);
	check_keys(qp, wqe, kind);
}

/* Returns false if the CQ has failed. */
static bool complete_oldest(struct qp *qp, enum ibv_wc_status status)
{
	struct requester *requester = &qp->requester;
	const struct rxe_send_wqe *wqe = wqe_at(qp, requester->head);
	const struct wqe_kind *kind = wqe_kind(wqe);
	bool signalled = qp->signals_all || wqe->wr.send_flags & IBV_SEND_SIGNALED;
	uint64_t wr_id = wqe->wr.wr_id;
	uint32_t length = wqe->dma.length;
	uint32_t next = ring_after(&qp->send_queue, requester->head);

	if (requester->prepared == requester->head)
		requester->prepared = next;
	else
		transport_add_pending(qp->transport, -1);
	if (requester->sending == requester->head)
		requester->sending = next;
	requester->head = next;
	/* The slot is free before the program can see the completion and post again. */
	ring_set_consumer(&qp->send_queue, next);

	if (kind->counter == COUNTER_TX_SEND_REQ)
		qp_count(qp, COUNTER_RDMA_SENDS, 1);
	if (unlikely(status != IBV_WC_SUCCESS)) {
		qp_count(qp, COUNTER_REQ_CQE_ERROR, 1);
		qp_count(qp, COUNTER_REQ_CQE_FLUSH_ERROR, status == IBV_WC_WR_FLUSH_ERR);
	} else if (!signalled) {
		return true;
	}
	return qp_complete(qp, qp->send_cq,
			   &(struct ib_uverbs_wc){ .wr_id = wr_id,
						   .status = status,
						   .opcode = kind->wc_opcode,
						   .byte_len = length },
			   false);
}

void wqe_flush(struct qp *qp)
{
	/* Whoever posts a request reads the state afterwards, so one of us flushes it. */
	full_fence();
	while (qp->requester.head != ring_producer(&qp->send_queue))
		complete_oldest(qp, IBV_WC_WR_FLUSH_ERR);
	qp->requester.assigned_psn = qp->requester.unacked_psn = qp->requester.next_psn;
	qp->requester.draining = false;
	recovery_stop(qp);
}

static COLD void fail_oldest(struct qp *qp, enum ibv_wc_status status)
{
	/* Only RC ties the receive queue's fate to the send queue's. */
	store_relaxed(&qp->state, qp->type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
	complete_oldest(qp, status);
	if (qp->type == IBV_QPT_RC)
		qp_fail(qp);
	else
		wqe_flush(qp);
}

static bool finished(const struct qp *qp, const struct rxe_send_wqe *wqe)
{
	if (wqe_flags(wqe) & WQE_LOCAL)
		return wqe_flags(wqe) & WQE_EXECUTED;
	return !psn_before(qp->requester.unacked_psn, wqe_end_psn(wqe));
}

void wqe_retire(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	while (requester->head != requester->prepared) {
		const struct rxe_send_wqe *wqe = wqe_at(qp, requester->head);

		if (unlikely(wqe->status != IBV_WC_SUCCESS)) {
			fail_oldest(qp, wqe->status);
			return;
		}
		if (!finished(qp, wqe))
			return;
		if (unlikely(!complete_oldest(qp, IBV_WC_SUCCESS))) {
			qp_lose_cq(qp);
			return;
		}
	}
	if (unlikely(requester->draining)) {
		requester->draining = false;
		if (qp->attr.en_sqd_async_notify)
			qp_raise(qp, IBV_EVENT_SQ_DRAINED);
	}
}
