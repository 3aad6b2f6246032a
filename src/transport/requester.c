#include "transport/requester.h"

#include "base/assert.h"
#include "device/summary.h"
#include "transport/budget.h"
#include "transport/faults.h"
#include "transport/recovery.h"
#include "transport/timing.h"

#define ACK_INTERVAL 48 /* packets */
#define MAX_WIRE_READ (256 * KIB)
#define MAX_LOCAL_READ (1U << 20) /* packets; keeps the PSNs in flight unambiguous */
#define USE_OWN_QKEY 0x80000000U

void requester_adopt_path(struct qp *qp)
{
	/* Nothing paces the response to a READ, so on the wire we ask for a long one in parts. */
	uint64_t wire_read = min_u64(qp->transport->budget.limit / 2, MAX_WIRE_READ);

	budget_release(qp);
	qp->on_wire = qp->service.reliable && !path_is_local(&qp->path);
	qp->requester.read_chunk =
		qp->on_wire ? max_u64(wire_read / max_u64(qp->mtu, KIB), 1) : MAX_LOCAL_READ;
	congestion_restart(&qp->congestion);
	if (qp->on_wire)
		congestion_start_slowly(&qp->congestion);
}

void requester_start(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	uint32_t psn = qp->attr.sq_psn;

	requester->unacked_psn = requester->next_psn = requester->new_psn = psn;
	requester->assigned_psn = requester->charged_from = psn;
	requester->retries_left = qp->attr.retry_cnt;
	requester->rnr_retries_left = qp->attr.rnr_retry;
}

uint32_t requester_chunk_end(const struct qp *qp, const struct send_wqe *wqe, uint32_t psn)
{
	uint32_t chunk = qp->requester.read_chunk;
	uint32_t end = psn + chunk - (psn - wqe->first_psn) % chunk;

	return psn_before(end, wqe->end_psn) ? end : wqe->end_psn;
}

static bool state_allows_sending(const struct qp *qp)
{
	return likely(qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD);
}

int requester_doorbell(struct qp *qp)
{
	if (state_allows_sending(qp)) {
		qp->wants |= WANT_REQUESTER;
		return 0;
	}
	if (qp->state > IBV_QPS_SQD) {
		wqe_flush(qp);
		return 0;
	}
	wqe_discard_all(qp);
	return -EINVAL;
}

bool requester_latest_is_awaited(const struct qp *qp)
{
	uint32_t end = ring_producer(&qp->send_queue);

	return wqe_at(qp, end - 1)->flags & IBV_SEND_SIGNALED &&
	       !(wqe_at(qp, end - 2)->flags & IBV_SEND_SIGNALED);
}

/* NULL if the address handle is gone, or in another PD. */
static struct path *path_of(struct qp *qp, const struct send_wqe *wqe)
{
	uint32_t handle = wqe->datagram.address_handle;
	struct address *address;

	if (likely(qp->service.connected))
		return &qp->path;
	address = handle < MAX_HANDLES ? load_acquire(&qp->transport->addresses[handle]) : NULL;
	return address && address->pd == qp->pd ? &address->path : NULL;
}

static COLD void offer_to_faults(struct qp *qp, struct send_wqe *wqe)
{
	const struct path *path = wqe->status == IBV_WC_SUCCESS ? path_of(qp, wqe) : NULL;

	if (!path)
		return;
	timing_offer_request(qp, wqe, &path->flow.dgid);
	faults_offer_request(qp, wqe, &path->flow.dgid);
}

static bool waits_for_responses(const struct qp *qp, const struct send_wqe *wqe)
{
	const struct requester *requester = &qp->requester;

	if (likely(!requester->rd_atomic_in_flight))
		return false;
	return (wqe->flags & IBV_SEND_FENCE && requester->next_psn == wqe->first_psn) ||
	       (wqe->kind.traits & WQE_AWAITS_RESPONSE &&
		requester->rd_atomic_in_flight >= qp->attr.max_rd_atomic);
}

static COLD void retire_refused(struct qp *qp)
{
	wqe_retire(qp);
}

/* The request to work on, or NULL if there is none or it has to wait for earlier ones. */
static struct send_wqe *next_wqe(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct send_wqe *wqe;

	if (requester->sending == ring_producer(&qp->send_queue) || !state_allows_sending(qp) ||
	    unlikely(requester->rnr_deadline))
		return NULL;
	wqe = wqe_at(qp, requester->sending);
	if (requester->sending == requester->prepared) {
		if (unlikely(qp->state == IBV_QPS_SQD))
			return NULL;
		wqe_prepare(qp, wqe);
		if (unlikely(qp->transport->rules)) {
			offer_to_faults(qp, wqe);
			if (!state_allows_sending(qp))
				return NULL;
		}
	}
	if (unlikely(wqe->status != IBV_WC_SUCCESS)) {
		retire_refused(qp);
		return NULL;
	}
	if (waits_for_responses(qp, wqe))
		return NULL;
	return unlikely(qp->held) && timing_holds_request(qp, wqe) ? NULL : wqe;
}

static COLD void execute_locally(struct qp *qp, struct send_wqe *wqe)
{
	const char *problem = NULL;

	if (!(wqe->kind.traits & WQE_EXECUTED))
		problem = wqe->opcode == IBV_WR_BIND_MW
				  ? memory_window_bind(qp, &wqe->bind)
				  : memory_window_invalidate(qp, wqe->immediate);
	if (problem) {
		wqe_refuse(qp, wqe, IBV_WC_MW_BIND_ERR,
			   &(struct failure){ COUNTER_MEM_MGMT_OP_ERR, problem, NULL });
		return;
	}
	wqe->kind.traits |= WQE_EXECUTED;
	qp->requester.sending++;
	wqe_retire(qp);
}

bool requester_next(struct qp *qp, struct outgoing *out)
{
	static const struct failure no_address = {
		COUNTER_LOCAL_QP_OP_ERR, "with an address handle that is gone or in another PD",
		NULL
	};
	struct send_wqe *wqe;

	while ((wqe = next_wqe(qp))) {
		if (unlikely(wqe->kind.traits & WQE_LOCAL)) {
			execute_locally(qp, wqe);
			continue;
		}
		out->path = path_of(qp, wqe);
		if (unlikely(!out->path)) {
			wqe_refuse(qp, wqe, IBV_WC_LOC_QP_OP_ERR, &no_address);
			continue;
		}
		out->wqe = wqe;
		out->dest_qpn =
			qp->service.connected ? qp->attr.dest_qp_num : wqe->datagram.qpn & QPN_MASK;
		return true;
	}
	return false;
}

static uint32_t wire_allowance(const struct qp *qp)
{
	/* After a timeout the congestion window is tiny, and a dead peer must not wait its turn. */
	if (!budget_is_spent(qp, 0) || qp->requester.timed_out)
		return qp->requester.read_chunk; /* may overshoot, or frames would be crumbs */
	return qp->requester.overdraws && budget_allows_overdraft(qp);
}

uint32_t requester_allowance(struct qp *qp, enum requester_limit *limit)
{
	uint32_t in_flight = qp_in_flight(qp), packets;

	*limit = LIMIT_OWN;
	if (unlikely(in_flight >= qp->congestion.window))
		return 0;
	packets = qp->congestion.window - in_flight;
	if (!qp->transport->now_is_exact)
		return packets;
	packets = min_u64(packets,
			  congestion_allowance(&qp->congestion, qp->transport->now, qp->mtu));
	if (!packets || !qp->on_wire)
		return packets;
	*limit = LIMIT_SHARED;
	return min_u64(packets, wire_allowance(qp));
}

/* Whether the QP will have to wait after a frame of this many packets, and so needs an ACK. */
static bool ends_burst(const struct qp *qp, uint32_t span, uint32_t quantum_left)
{
	return span >= quantum_left || qp_in_flight(qp) + span >= qp->congestion.window ||
	       qp->congestion.rate > 0 || qp->paced_by_path ||
	       (qp->on_wire && budget_is_spent(qp, span));
}

static void name_destination(const struct qp *qp, const struct send_wqe *wqe, struct packet *frame)
{
	if (qp->service.connected) {
		frame->srqn = wqe->remote.srqn & SRQN_MASK;
		return;
	}
	frame->src_qp = qp->qpn;
	frame->qkey = wqe->datagram.qkey & USE_OWN_QKEY ? qp->attr.qkey : wqe->datagram.qkey;
}

static void build_data(struct qp *qp, struct outgoing *out, uint32_t offset, uint32_t room,
		       uint32_t quantum_left)
{
	const struct send_wqe *wqe = out->wqe;
	struct packet *frame = &out->frame;
	uint32_t left = wqe->end_psn - qp->requester.next_psn, span = min_u64(left, room);
	bool last = span == left;

	frame->opcode = opcode_of_part(frame->opcode, !offset, last);
	frame->span = span;
	frame->length = last ? wqe->length - offset : span * qp->mtu;
	frame->solicited = unlikely(wqe->flags & IBV_SEND_SOLICITED) && last &&
			   wqe->opcode != IBV_WR_RDMA_WRITE;
	frame->dma_length = wqe->length;
	frame->immediate = wqe->immediate;
	frame->ack_request =
		qp->service.reliable && (last || qp->requester.unrequested + span >= ACK_INTERVAL ||
					 ends_burst(qp, span, quantum_left));
	out->end_psn = qp->requester.next_psn + span;
}

static void build_read(struct qp *qp, struct outgoing *out, uint32_t offset)
{
	uint32_t psn = qp->requester.next_psn;

	out->end_psn = requester_chunk_end(qp, out->wqe, psn);
	out->frame.va += offset;
	out->frame.dma_length =
		min_u64(out->wqe->length - offset, (uint64_t)(out->end_psn - psn) * qp->mtu);
	/* The bit means nothing on a READ, so it can tell our responder where a message begins. */
	out->frame.ack_request = offset == 0;
}

static void build_atomic(struct qp *qp, struct outgoing *out)
{
	const struct send_wqe *wqe = out->wqe;
	bool swaps = wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	out->frame.swap_add = swaps ? wqe->remote.swap : wqe->remote.compare_add;
	out->frame.compare = swaps ? wqe->remote.compare_add : 0;
	out->frame.ack_request = true;
	out->end_psn = qp->requester.next_psn + 1;
}

static void build_flush(struct qp *qp, struct outgoing *out)
{
	out->frame.immediate = out->wqe->immediate;
	out->frame.dma_length = out->wqe->remote.flush_length;
	out->frame.ack_request = true;
	out->end_psn = qp->requester.next_psn + 1;
}

static bool map_payload(struct qp *qp, struct outgoing *out, uint32_t offset)
{
	struct send_wqe *wqe = out->wqe;
	struct access failed;
	int error;

	if (wqe->flags & IBV_SEND_INLINE) {
		out->payload[0] = (struct iovec){ (char *)wqe->sges + offset, out->frame.length };
		return true;
	}
	error = memory_map_list(qp, wqe_sges(qp, wqe), offset, out->frame.length, 0, out->payload,
				&failed);
	if (unlikely(error))
		wqe_refuse_access(qp, wqe, &failed, error);
	return !error;
}

bool requester_build(struct qp *qp, struct outgoing *out, uint32_t room, uint32_t quantum_left)
{
	const struct send_wqe *wqe = out->wqe;
	uint32_t psn = qp->requester.next_psn, offset = (psn - wqe->first_psn) * qp->mtu;

	ASSERT(psn - wqe->first_psn < wqe->end_psn - wqe->first_psn);
	qp_begin_frame(qp, &out->frame, qp->service.opcode_prefix | wqe->kind.packet_opcode,
		       out->dest_qpn, psn);
	if (unlikely(!qp->service.one_destination))
		name_destination(qp, wqe, &out->frame);
	if (!(wqe->kind.traits & WQE_SENDS)) {
		out->frame.va = wqe->remote.address;
		out->frame.rkey = wqe->remote.rkey;
	}
	if (likely(!(wqe->kind.traits & (WQE_FETCHES | WQE_FLUSHES)))) {
		build_data(qp, out, offset, room, quantum_left);
		return map_payload(qp, out, offset);
	}
	if (wqe->kind.traits & WQE_ATOMIC)
		build_atomic(qp, out);
	else if (wqe->kind.traits & WQE_FLUSHES)
		build_flush(qp, out);
	else
		build_read(qp, out, offset);
	return true;
}

void requester_commit(struct qp *qp, const struct outgoing *out, int error)
{
	struct requester *requester = &qp->requester;
	struct send_wqe *wqe = out->wqe;

	if (unlikely(error)) {
		wqe_refuse_access(qp, wqe, NULL, error);
		return;
	}
	qp_meter(qp, out->frame.length);
	if (requester->new_psn == wqe->first_psn)
		qp_count(qp, wqe->kind.counter, 1);
	if (out->end_psn == wqe->end_psn)
		requester->sending++;
	if (!qp->service.reliable) {
		requester->unacked_psn = requester->next_psn = requester->new_psn = out->end_psn;
		wqe_retire(qp);
		return;
	}
	if (unlikely(wqe->kind.traits & WQE_AWAITS_RESPONSE))
		requester->rd_atomic_in_flight++;
	requester->unrequested =
		out->frame.ack_request ? 0 : requester->unrequested + out->frame.span;
	recovery_on_send(qp, &out->frame, out->end_psn);
}
