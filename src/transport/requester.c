/* Turns send work requests into frames. */
#include "transport/internal.h"

#define ACK_INTERVAL 48 /* packets */
#define MESSAGE_COST 4	/* of a turn, at least */
#define MAX_WIRE_READ (256 * KIB)
#define MAX_LOCAL_READ (1U << 20) /* packets; keeps the PSNs in flight unambiguous */
#define USE_OWN_QKEY 0x80000000U

struct turn {
	struct rxe_send_wqe *wqe;
	const struct wqe_kind *kind;
	struct path *path;
	uint32_t dest_qpn;
	uint32_t budget; /* packets left of the turn */
	uint32_t room;	 /* packets that the next frame may have */
};

void requester_adopt_path(struct qp *qp)
{
	/* Nothing paces the response to a READ, so on the wire we ask for a long one in parts. */
	uint64_t wire_read = min_u64(qp->transport->window.limit / 2, MAX_WIRE_READ);

	recovery_stop(qp);
	qp->windowed = qp->type == IBV_QPT_RC && !path_is_local(&qp->path);
	qp->requester.read_chunk =
		qp->windowed ? max_u64(wire_read / max_u64(qp->mtu, KIB), 1) : MAX_LOCAL_READ;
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

uint32_t requester_chunk_end(const struct qp *qp, const struct rxe_send_wqe *wqe, uint32_t psn)
{
	uint32_t chunk = qp->requester.read_chunk;
	uint32_t end = psn + chunk - (psn - wqe->first_psn) % chunk;

	return psn_before(end, wqe_end_psn(wqe)) ? end : wqe_end_psn(wqe);
}

/* Whether a frame of this many packets is the last before the QP has to wait. */
static bool ends_burst(const struct qp *qp, const struct turn *turn, uint32_t span)
{
	const struct send_window *window = &qp->transport->window;
	uint32_t in_flight = qp->requester.next_psn - qp->requester.unacked_psn + span;

	return max_u64(span, MESSAGE_COST) >= turn->budget || in_flight >= qp->congestion.window ||
	       qp->congestion.rate > 0 || qp->paced_by_path ||
	       (qp->windowed &&
		window->used + span * max_u64(qp->mtu, KIB) >= window->limit - window->withheld);
}

static int map_payload(struct qp *qp, struct rxe_send_wqe *wqe, uint32_t offset, uint32_t length,
		       struct iovec *pieces, struct access *access)
{
	struct sge_list list;

	if (wqe_flags(wqe) & WQE_INLINE) {
		pieces[0] = (struct iovec){ wqe->dma.inline_data + offset, length };
		return (uint64_t)offset + length <= qp->max_inline ? 0 : -EFAULT;
	}
	list = wqe_sges(qp, wqe);
	return memory_map_list(qp, &list, offset, length, 0, pieces, access);
}

/* These three fill in a frame, and return the PSN that follows it. */
static uint32_t build_data(struct qp *qp, const struct turn *turn, uint32_t offset,
			   struct packet *frame)
{
	const struct rxe_send_wr *request = &turn->wqe->wr;
	uint32_t left = wqe_end_psn(turn->wqe) - frame->psn, total = turn->wqe->dma.length;
	uint32_t span = clamp_u64(left, 1, turn->room);
	bool last = span >= left;

	frame->opcode = opcode_of_part(turn->kind->opcode, offset == 0, last);
	frame->span = span;
	frame->length = min_u64(total - offset, (uint64_t)span * qp->mtu);
	frame->solicited = last && request->send_flags & IBV_SEND_SOLICITED &&
			   turn->kind->opcode != OP_WRITE_ONLY;
	frame->dma_length = total;
	frame->immediate = turn->kind->opcode == OP_SEND_ONLY_INV ? request->ex.invalidate_rkey
								  : be32toh(request->ex.imm_data);
	if (qp->type == IBV_QPT_RC) {
		frame->ack_request = last || qp->requester.unrequested + span >= ACK_INTERVAL ||
				     ends_burst(qp, turn, span);
	} else if (qp->type == IBV_QPT_UC) {
		frame->opcode |= SERVICE_UC;
	} else {
		frame->opcode |= SERVICE_UD;
		frame->src_qp = qp->qpn;
		frame->qkey = request->wr.ud.remote_qkey & USE_OWN_QKEY
				      ? qp->attr.qkey
				      : request->wr.ud.remote_qkey;
	}
	return frame->psn + span;
}

static uint32_t build_read(struct qp *qp, const struct turn *turn, uint32_t offset,
			   struct packet *frame)
{
	uint32_t end = requester_chunk_end(qp, turn->wqe, frame->psn);

	frame->va += offset;
	frame->dma_length =
		min_u64(turn->wqe->dma.length - offset, (uint64_t)(end - frame->psn) * qp->mtu);
	/* The bit means nothing on a READ, so it can tell our responder where a message begins. */
	frame->ack_request = offset == 0;
	return end;
}

static uint32_t build_atomic(const struct turn *turn, struct packet *frame)
{
	const struct rxe_send_wr *request = &turn->wqe->wr;
	bool swaps = frame->opcode == OP_COMPARE_SWAP;

	frame->rkey = request->wr.atomic.rkey;
	frame->swap_add = swaps ? request->wr.atomic.swap : request->wr.atomic.compare_add;
	frame->compare = swaps ? request->wr.atomic.compare_add : 0;
	frame->ack_request = true;
	return frame->psn + 1;
}

static void account_frame(struct qp *qp, const struct turn *turn, const struct packet *frame,
			  uint32_t end_psn)
{
	struct requester *requester = &qp->requester;

	if (requester->new_psn == turn->wqe->first_psn)
		qp_count(qp, turn->kind->counter, 1);
	if (end_psn == wqe_end_psn(turn->wqe))
		requester->sending = ring_after(&qp->send_queue, requester->sending);
	if (qp->type == IBV_QPT_RC) {
		requester->rd_atomic_in_flight += !!(turn->kind->flags & WQE_AWAITS_RESPONSE);
		requester->unrequested =
			frame->ack_request ? 0 : requester->unrequested + frame->span;
		recovery_on_send(qp, frame, end_psn);
	} else {
		requester->unacked_psn = requester->next_psn = requester->new_psn = end_psn;
		wqe_retire(qp);
	}
}

static void send_frame(struct qp *qp, struct turn *turn)
{
	struct rxe_send_wqe *wqe = turn->wqe;
	struct packet frame = { .opcode = turn->kind->opcode,
				.span = 1,
				.dest_qp = turn->dest_qpn,
				.psn = qp->requester.next_psn,
				.va = wqe->wr.wr.rdma.remote_addr,
				.rkey = wqe->wr.wr.rdma.rkey };
	uint32_t offset =
		min_u64((uint64_t)(frame.psn - wqe->first_psn) * qp->mtu, wqe->dma.length);
	enum operation operation = opcode_operation(frame.opcode);
	struct iovec pieces[MAX_SGE];
	struct access access;
	uint32_t end_psn;
	int error;

	if (operation == OPERATION_READ)
		end_psn = build_read(qp, turn, offset, &frame);
	else if (operation == OPERATION_ATOMIC)
		end_psn = build_atomic(turn, &frame);
	else
		end_psn = build_data(qp, turn, offset, &frame);
	error = map_payload(qp, wqe, offset, frame.length, pieces, &access);
	if (likely(!error))
		error = qp_transmit(qp, turn->path, &frame, pieces);
	if (likely(!error))
		account_frame(qp, turn, &frame, end_psn);
	else
		wqe_refuse_access(qp, wqe, &access, error);
	turn->budget -= clamp_u64(frame.span, min_u64(MESSAGE_COST, turn->budget), turn->budget);
}

static void execute_locally(struct qp *qp, struct rxe_send_wqe *wqe)
{
	bool binding = wqe->wr.opcode == IBV_WR_BIND_MW;
	const char *problem = NULL;

	if (!(wqe_flags(wqe) & WQE_EXECUTED))
		problem = binding ? window_bind(qp, &wqe->wr)
				  : window_invalidate(qp, wqe->wr.ex.invalidate_rkey, false);
	if (problem) {
		wqe_refuse(qp, wqe, IBV_WC_MW_BIND_ERR, COUNTER_MEM_MGMT_OP_ERR, problem);
		return;
	}
	wqe_flags(wqe) |= WQE_EXECUTED;
	qp->requester.sending = ring_after(&qp->send_queue, qp->requester.sending);
	wqe_retire(qp);
}

static struct path *path_of(struct qp *qp, const struct rxe_send_wqe *wqe)
{
	return qp->type == IBV_QPT_UD ? qp->transport->ops->find_ah(qp, wqe->wr.wr.ud.ah_num)
				      : &qp->path;
}

static COLD void offer_to_faults(struct qp *qp, struct rxe_send_wqe *wqe)
{
	const struct path *path = path_of(qp, wqe);
	struct injected_fault fault;

	if (!path || wqe->status != IBV_WC_SUCCESS || wqe_flags(wqe) & WQE_LOCAL)
		return;
	fault = qp_inject(qp, (FATAL_FAULTS & ~SRQ_FAULTS) | FAULT_BIT(FAULT_MEMORY), DIRECTION_TX,
			  wqe_kind(wqe)->opcode, &path->flow.dgid);
	if (fault.kind == FAULT_MEMORY)
		wqe_refuse(qp, wqe, IBV_WC_LOC_PROT_ERR, COUNTER_LOCAL_PROTECTION_ERR,
			   "refused by " INJECTED_FAULT);
	else if (fault.kind != FAULT_NONE)
		qp_strike(qp, fault.kind, false);
}

static bool may_send(const struct qp *qp)
{
	return (qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD) &&
	       !qp->requester.rnr_deadline;
}

/* The request to work on, or NULL if there is none or it has to wait for earlier ones. */
static struct rxe_send_wqe *next_wqe(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct rxe_send_wqe *wqe = wqe_at(qp, requester->sending);

	if (!may_send(qp))
		return NULL;
	if (requester->sending == requester->prepared) {
		if (qp->state == IBV_QPS_SQD ||
		    requester->prepared == ring_producer(&qp->send_queue))
			return NULL;
		wqe_prepare(qp, wqe);
		requester->prepared = ring_after(&qp->send_queue, requester->prepared);
		if (unlikely(load_relaxed(qp->transport->intercepting)))
			offer_to_faults(qp, wqe);
	}
	if (unlikely(wqe->status != IBV_WC_SUCCESS || !may_send(qp))) {
		wqe_retire(qp);
		return NULL;
	}
	if (!requester->rd_atomic_in_flight)
		return wqe;
	if (wqe->wr.send_flags & IBV_SEND_FENCE && requester->next_psn == wqe->first_psn)
		return NULL;
	if (wqe_flags(wqe) & WQE_AWAITS_RESPONSE &&
	    requester->rd_atomic_in_flight >= qp->attr.max_rd_atomic)
		return NULL;
	return wqe;
}

/* How many packets the windows, the rate and the path allow. If none, `*result` says why. */
static uint32_t find_room(struct qp *qp, const struct turn *turn, enum run_result *result)
{
	const struct send_window *window = &qp->transport->window;
	uint32_t in_flight = qp->requester.next_psn - qp->requester.unacked_psn;
	uint32_t room;

	*result = RUN_IDLE;
	if (in_flight >= qp->congestion.window)
		return 0;
	*result = RUN_BLOCKED;
	if (qp->windowed && window->used >= window->limit - window->withheld)
		return 0;
	room = min_u64(qp_room(qp, turn->path, turn->dest_qpn, result),
		       qp->congestion.window - in_flight);
	/* A frame may overshoot the shared window, or that would be dealt out in crumbs. */
	return qp->windowed ? min_u64(room, qp->requester.read_chunk) : room;
}

enum run_result qp_run_requester(struct qp *qp)
{
	struct turn turn = { .budget = TURN_PACKETS };
	enum run_result result;

	while ((turn.wqe = next_wqe(qp))) {
		if (!turn.budget)
			return RUN_MORE;
		if (unlikely(wqe_flags(turn.wqe) & WQE_LOCAL)) {
			execute_locally(qp, turn.wqe);
			continue;
		}
		turn.kind = wqe_kind(turn.wqe);
		turn.path = path_of(qp, turn.wqe);
		if (unlikely(!turn.path)) {
			wqe_refuse(qp, turn.wqe, IBV_WC_LOC_QP_OP_ERR, COUNTER_LOCAL_QP_OP_ERR,
				   "with an address handle that is gone or in another PD");
			continue;
		}
		turn.dest_qpn = qp->type == IBV_QPT_UD ? turn.wqe->wr.wr.ud.remote_qpn & QPN_MASK
						       : qp->attr.dest_qp_num;
		turn.room = min_u64(find_room(qp, &turn, &result), turn.budget);
		if (!turn.room)
			return result;
		send_frame(qp, &turn);
	}
	return RUN_IDLE;
}
