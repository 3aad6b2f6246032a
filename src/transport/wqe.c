#include "transport/wqe.h"

#include <inttypes.h>

#include "base/assert.h"
#include "base/compat.h"
#include "base/text.h"
#include "transport/budget.h"
#include "transport/failure.h"
#include "transport/held.h"

#define FETCHING (WQE_AWAITS_RESPONSE | WQE_FETCHES)

static const struct {
	struct wqe_kind kind;
	const char *name;
} kinds[WQE_OPCODES] = {
	[IBV_WR_SEND] = { { WQE_SENDS, OP_SEND_ONLY, IBV_WC_SEND, 0, COUNTER_TX_SEND_REQ },
			  "a SEND" },
	[IBV_WR_SEND_WITH_IMM] = { { WQE_SENDS, OP_SEND_ONLY_IMM, IBV_WC_SEND, IBV_WC_WITH_IMM,
				     COUNTER_TX_SEND_REQ },
				   "a SEND" },
	[IBV_WR_SEND_WITH_INV] = { { WQE_SENDS, OP_SEND_ONLY_INV, IBV_WC_SEND, 0,
				     COUNTER_TX_SEND_REQ },
				   "a SEND with invalidate" },
	[IBV_WR_RDMA_WRITE] = { { 0, OP_WRITE_ONLY, IBV_WC_RDMA_WRITE, 0, COUNTER_TX_WRITE_REQ },
				"a WRITE" },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { { 0, OP_WRITE_ONLY_IMM, IBV_WC_RDMA_WRITE, IBV_WC_WITH_IMM,
					   COUNTER_TX_WRITE_REQ },
					 "a WRITE" },
	[IBV_WR_RDMA_READ] = { { FETCHING, OP_READ_REQUEST, IBV_WC_RDMA_READ, 0,
				 COUNTER_TX_READ_REQ },
			       "a READ" },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { { FETCHING | WQE_ATOMIC, OP_COMPARE_SWAP, IBV_WC_COMP_SWAP,
					  0, COUNTER_TX_ATOMIC_REQ },
					"a compare-and-swap" },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { { FETCHING | WQE_ATOMIC, OP_FETCH_ADD, IBV_WC_FETCH_ADD,
					    0, COUNTER_TX_ATOMIC_REQ },
					  "a fetch-and-add" },
	[IBV_WR_ATOMIC_WRITE] = { { WQE_AWAITS_RESPONSE | WQE_ATOMIC, OP_ATOMIC_WRITE,
				    IBV_WC_ATOMIC_WRITE, 0, COUNTER_TX_WRITE_REQ },
				  "an atomic write" },
	[IBV_WR_FLUSH] = { { WQE_AWAITS_RESPONSE | WQE_FLUSHES, OP_FLUSH, IBV_WC_FLUSH, 0,
			     COUNTER_TX_FLUSH_REQ },
			   "a FLUSH" },
	[IBV_WR_LOCAL_INV] = { { WQE_LOCAL, 0, IBV_WC_LOCAL_INV, 0, 0 }, "a local invalidate" },
	[IBV_WR_BIND_MW] = { { WQE_LOCAL, 0, IBV_WC_BIND_MW, 0, 0 }, "a bind" },
};

unsigned int wqe_traits(uint8_t opcode)
{
	return kinds[opcode % WQE_OPCODES].kind.traits;
}

const char *wqe_name(uint8_t opcode)
{
	const char *name = kinds[opcode % WQE_OPCODES].name;

	return name ? name : "a work request";
}

/* What lets a person find the request in the program. */
static void identify(const struct send_wqe *wqe, char *text, size_t size)
{
	text_append(text, size, "wr_id 0x%" PRIx64, wqe->wr_id);
	if (wqe->kind.traits & WQE_LOCAL)
		return;
	text_append(text, size, ", %" PRIu64 " bytes",
		    wqe->kind.traits & WQE_FLUSHES ? wqe->remote.flush_length : wqe->length);
	if (wqe->flags & IBV_SEND_INLINE)
		text_append(text, size, " inline");
	else if (wqe->num_sge)
		text_append(text, size, " at 0x%" PRIx64, wqe->sges[0].addr);
	if (kinds[wqe->opcode].name && !(wqe->kind.traits & WQE_SENDS))
		text_append(text, size, ", remote address 0x%" PRIx64 ", rkey 0x%x",
			    wqe->remote.address, wqe->remote.rkey);
}

void wqe_refuse(struct qp *qp, struct send_wqe *wqe, enum ibv_wc_status status,
		const struct failure *failure)
{
	char identity[CAUSE_SIZE] = "";

	wqe->status = status;
	if (failure->counter < NAMED_COUNTERS)
		qp_count(qp, failure->counter, 1);
	identify(wqe, identity, sizeof(identity));
	qp_report(qp, failure->counter, failure->advice, "%s %s (%s)", wqe_name(wqe->opcode),
		  failure->cause, identity);
}

void wqe_refuse_access(struct qp *qp, struct send_wqe *wqe, const struct access *failed, int error)
{
	char text[CAUSE_SIZE];

	wqe_refuse(qp, wqe, IBV_WC_LOC_PROT_ERR,
		   &(struct failure){ COUNTER_LOCAL_PROTECTION_ERR,
				      memory_describe(qp, failed, error, text), NULL });
}

static const char *format_problem(const struct qp *qp, const struct send_wqe *wqe)
{
	if (unlikely(!(qp->service.requests >> wqe->opcode & 1)))
		return "with an opcode that this type of QP does not have";
	if (likely(!(wqe->kind.traits & WQE_AWAITS_RESPONSE)))
		return NULL;
	if (!qp->attr.max_rd_atomic)
		return "on a QP whose max_rd_atomic is 0";
	if (wqe->kind.traits & WQE_FETCHES && wqe->flags & IBV_SEND_INLINE)
		return "that is marked inline";
	if (wqe->kind.traits & WQE_FLUSHES && !feth_is_valid(wqe->immediate))
		return "without a placement type and level that ibv_wr_flush knows";
	return NULL;
}

static const char *length_problem(const struct qp *qp, const struct send_wqe *wqe)
{
	if (unlikely(wqe->kind.traits & (WQE_ATOMIC | WQE_FLUSHES))) {
		if (wqe->kind.traits & WQE_ATOMIC)
			return wqe->length == 8 ? NULL : "whose length is not 8";
		if (wqe->length)
			return "with data";
		return wqe->remote.flush_length > UINT32_MAX ? "of 4 GiB or more" : NULL;
	}
	if (likely(wqe->length <= qp->mtu))
		return NULL;
	if (!qp->service.connected)
		return "on a UD QP that is longer than the port's MTU";
	if (likely(wqe->length <= adapter_limit(qp->adapter, LIMIT_MESSAGE)))
		return NULL;
	return qp->adapter->name[0] ? "that is longer than its adapter's max_msg_sz"
				    : "of more than 2 GiB";
}

/* A bad entry should stop a message before any of it is sent. */
static NOINLINE void check_keys(struct qp *qp, struct send_wqe *wqe)
{
	struct iovec pieces[MAX_SGE];
	struct access failed;
	int error;

	if (wqe->kind.traits & WQE_FETCHES &&
	    adapter_has(qp->adapter, HABIT_CHECKS_LKEY_ON_RESPONSE))
		return;
	error = memory_map_list(qp, wqe_sges(qp, wqe), 0, wqe->length,
				wqe->kind.traits & WQE_FETCHES ? IBV_ACCESS_LOCAL_WRITE : 0, pieces,
				&failed);
	if (error)
		wqe_refuse_access(qp, wqe, &failed, error);
}

/* Pollers read this count without the lock. */
static void add_pending(struct qp *qp, int change)
{
	store_relaxed(&qp->transport->sends_pending, qp->transport->sends_pending + change);
}

void wqe_admit(struct qp *qp, struct send_wqe *wqe, uint8_t opcode)
{
	ASSERT(opcode < WQE_OPCODES);
	add_pending(qp, 1);
	qp->requester.prepared++;
	wqe->kind = kinds[opcode].kind;
	wqe->status = IBV_WC_SUCCESS;
	wqe->first_psn = qp->requester.assigned_psn;
}

void wqe_prepare(struct qp *qp, struct send_wqe *wqe)
{
	const char *problem;

	wqe_admit(qp, wqe, wqe->opcode);
	wqe->end_psn = wqe->first_psn;
	problem = format_problem(qp, wqe);
	if (unlikely(problem)) {
		wqe_refuse(qp, wqe, IBV_WC_LOC_QP_OP_ERR,
			   &(struct failure){ COUNTER_LOCAL_QP_OP_ERR, problem, NULL });
		return;
	}
	if (unlikely(wqe->kind.traits & WQE_LOCAL))
		return;
	problem = length_problem(qp, wqe);
	if (unlikely(problem)) { /* no driver has a counter for this */
		wqe_refuse(qp, wqe, IBV_WC_LOC_LEN_ERR,
			   &(struct failure){ NAMED_COUNTERS, problem, NULL });
		return;
	}
	wqe->end_psn = qp->requester.assigned_psn += qp_packets_for(qp, wqe->length);
	/* A lone entry that is only read gets its check as it is sent. */
	if (unlikely(wqe->num_sge > 1 || wqe->kind.traits & WQE_FETCHES))
		check_keys(qp, wqe);
}

/* Returns false if the CQ has failed. */
static bool complete_oldest(struct qp *qp, const struct send_wqe *wqe, enum ibv_wc_status status)
{
	uint32_t index = qp->send_queue.consumer;
	bool signalled = wqe->flags & IBV_SEND_SIGNALED || qp->signals_all;
	struct completion completion = { .wr_id = wqe->wr_id,
					 .byte_len = wqe->length,
					 .status = status,
					 .opcode = wqe->kind.wc_opcode,
					 .flags = wqe->kind.wc_flags };

	add_pending(qp, -1);
	if (wqe->kind.traits & WQE_SENDS)
		qp_count(qp, COUNTER_RDMA_SENDS, 1);
	if (unlikely(qp->requester.sending == index))
		qp->requester.sending++;
	/* The slot is free before the program can see the completion and post again. */
	ring_set_consumer(&qp->send_queue, index + 1);
	if (unlikely(status != IBV_WC_SUCCESS)) {
		qp_count(qp, COUNTER_REQ_CQE_ERROR, 1);
		qp_count(qp, COUNTER_REQ_CQE_FLUSH_ERROR, status == IBV_WC_WR_FLUSH_ERR);
	} else if (!signalled) {
		return true;
	}
	return qp_complete(qp, qp->send_cq, WANT_SEND_EVENT, &completion, false);
}

/* A failure is always signalled, and its slot says so to objects/held_slots.c. */
static COLD void complete_failed(struct qp *qp, enum ibv_wc_status status)
{
	struct send_wqe *wqe = wqe_oldest(qp);

	store_relaxed(&wqe->flags, wqe->flags | IBV_SEND_SIGNALED);
	complete_oldest(qp, wqe, status);
}

static void stop_requester(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->assigned_psn = requester->unacked_psn = requester->next_psn;
	requester->ack_deadline = requester->probe_deadline = requester->rnr_deadline = 0;
	requester->draining = false;
	budget_release(qp);
}

void wqe_flush(struct qp *qp)
{
	while (ring_count(&qp->send_queue)) {
		if (qp->requester.prepared == qp->send_queue.consumer)
			wqe_admit(qp, wqe_oldest(qp), wqe_oldest(qp)->opcode);
		complete_failed(qp, IBV_WC_WR_FLUSH_ERR);
	}
	stop_requester(qp);
}

void wqe_discard_all(struct qp *qp)
{
	uint32_t end = ring_producer(&qp->send_queue);

	add_pending(qp, -(int)(qp->requester.prepared - qp->send_queue.consumer));
	qp->requester.sending = qp->requester.prepared = end;
	ring_set_consumer(&qp->send_queue, end);
	stop_requester(qp);
}

static COLD void fail_on_oldest(struct qp *qp)
{
	/* Only a reliable service ties the receive queue's fate to the send queue's. */
	qp_set_state(qp, qp->service.reliable ? IBV_QPS_ERR : IBV_QPS_SQE);
	complete_failed(qp, wqe_oldest(qp)->status);
	if (qp->service.reliable)
		qp_fail(qp);
	else
		wqe_flush(qp);
}

void wqe_fail_oldest(struct qp *qp, enum ibv_wc_status status, const struct failure *failure)
{
	ASSERT(qp->send_queue.consumer != qp->requester.prepared);
	wqe_refuse(qp, wqe_oldest(qp), status, failure);
	fail_on_oldest(qp);
}

static bool is_finished(const struct qp *qp, const struct send_wqe *wqe)
{
	if (unlikely(wqe->kind.traits & WQE_LOCAL))
		return wqe->kind.traits & WQE_EXECUTED;
	return !psn_before(qp->requester.unacked_psn, wqe->end_psn);
}

void wqe_retire(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	while (qp->send_queue.consumer != requester->prepared) {
		const struct send_wqe *wqe = wqe_oldest(qp);

		if (unlikely(wqe->status != IBV_WC_SUCCESS)) {
			fail_on_oldest(qp);
			return;
		}
		if (!is_finished(qp, wqe))
			return;
		if (unlikely(!complete_oldest(qp, wqe, IBV_WC_SUCCESS))) {
			qp_report(qp, COUNTER_RES_CMP_ERR, NULL,
				  "a send completion that the CQ could not take");
			qp_fail_with_event(qp, IBV_EVENT_QP_FATAL);
			return;
		}
	}
	if (unlikely(requester->draining)) {
		requester->draining = false;
		if (qp->held)
			held_flush(qp);
		if (qp->attr.en_sqd_async_notify)
			qp_raise(qp, IBV_EVENT_SQ_DRAINED);
	}
}
