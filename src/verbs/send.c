#include "verbs/send.h"

#include "base/compat.h"
#include "objects/qp.h"
#include "progress/doorbell.h"
#include "verbs/lookup.h"

bool verbs_lacks_opcode(const struct qp *qp, unsigned int opcode)
{
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		return adapter_require(qp->adapter, FEATURE_ATOMICS);
	return opcode == IBV_WR_ATOMIC_WRITE && adapter_require(qp->adapter, FEATURE_ATOMIC_WRITE);
}

static NOINLINE int set_other_target(const struct qp *qp, struct send_wqe *wqe,
				     const struct ibv_send_wr *request)
{
	if (request->opcode == IBV_WR_BIND_MW) {
		wqe_set_bind(wqe, request->bind_mw.mw, request->bind_mw.rkey,
			     &request->bind_mw.bind_info);
	} else if (request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wqe->remote.rkey = request->wr.atomic.rkey;
		wqe->remote.compare_add = request->wr.atomic.compare_add;
		wqe->remote.swap = request->wr.atomic.swap;
	} else if (request->opcode == IBV_WR_LOCAL_INV || request->opcode == IBV_WR_SEND_WITH_INV) {
		wqe->immediate = request->invalidate_rkey;
	} else if (request->opcode == IBV_WR_FLUSH) {
		wqe->remote.flush_length = wqe->immediate =
			0; /* only ibv_wr_flush() can say these */
	}
	return verbs_lacks_opcode(qp, request->opcode) ? EINVAL : 0;
}

static int set_remote(struct qp_object *qp, struct send_wqe *wqe, const struct ibv_send_wr *request)
{
	wqe->remote.address = request->wr.rdma.remote_addr;
	wqe->remote.rkey = request->wr.rdma.rkey;
	if (unlikely(request->opcode > IBV_WR_RDMA_READ))
		return set_other_target(qp_transport(qp), wqe, request);
	return 0;
}

static int set_target(struct qp_object *qp, struct send_wqe *wqe, const struct ibv_send_wr *request)
{
	wqe->immediate = be32toh(request->imm_data);
	if (likely(qp_transport(qp)->service.one_destination))
		return set_remote(qp, wqe, request);
	if (qp_transport(qp)->service.connected) {
		wqe->remote.srqn = request->qp_type.xrc.remote_srqn;
		return set_remote(qp, wqe, request);
	}
	/* Any other opcode completes with an error, and may have no address handle. */
	if (request->opcode != IBV_WR_SEND && request->opcode != IBV_WR_SEND_WITH_IMM) {
		wqe->remote.address = wqe->remote.rkey = 0;
		return 0;
	}
	if (unlikely(!request->wr.ud.ah))
		return EINVAL;
	wqe->datagram.address_handle = request->wr.ud.ah->handle;
	wqe->datagram.qpn = request->wr.ud.remote_qpn;
	wqe->datagram.qkey = request->wr.ud.remote_qkey;
	return 0;
}

static COLD int refuse_size(const struct qp_object *qp, const char *field, uint32_t most)
{
	log_warn("QP 0x%x: a work request exceeds the QP's %s of %u; split it, or ask for more",
		 qp_object_number(qp), field, most);
	return EINVAL;
}

static int set_data(struct qp_object *qp, struct send_wqe *wqe, const struct ibv_send_wr *request)
{
	uint32_t count = request->num_sge;

	if (unlikely(count > qp->cap.max_send_sge))
		return refuse_size(qp, "max_send_sge", qp->cap.max_send_sge);
	if (!(request->send_flags & IBV_SEND_INLINE)) {
		wqe_set_sges(wqe, request->sg_list, count);
		return 0;
	}
	wqe_set_sges(wqe, NULL, 0);
	for (const struct ibv_sge *sge = request->sg_list; count--; sge++)
		if (!wqe_add_inline(wqe, u64_to_pointer(sge->addr), sge->length,
				    qp->cap.max_inline_data))
			return refuse_size(qp, "max_inline_data", qp->cap.max_inline_data);
	return 0;
}

/* The slot at the producer's index is always spare, so a full queue is the last thing to check. */
static int write_request(struct qp_object *qp, uint32_t index, const struct ibv_send_wr *request)
{
	struct send_wqe *wqe = wqe_at(qp_transport(qp), index);
	int error;

	wqe_begin(wqe, request->wr_id, request->opcode, request->send_flags);
	error = set_data(qp, wqe, request);
	if (unlikely(error || (error = set_target(qp, wqe, request))))
		return error;
	return qp_object_has_room(qp, index) ? 0 : ENOMEM;
}

/* Leaves in `*list` the request that was refused, or NULL. */
static NOINLINE HOT int write_list(struct qp_object *qp, struct ibv_send_wr **list)
{
	struct ring *queue = &qp_transport(qp)->send_queue;
	struct ibv_send_wr *request = *list;
	uint32_t index = queue->producer;
	int error = 0;

	for (; request && likely(!(error = write_request(qp, index, request))); index++)
		request = request->next;
	ring_set_producer(queue, index);
	*list = request;
	return error;
}

static int write_one(struct qp_object *qp, struct ibv_send_wr **request)
{
	struct ring *queue = &qp_transport(qp)->send_queue;
	uint32_t index = queue->producer;
	int error = write_request(qp, index, *request);

	if (unlikely(error))
		return error;
	ring_set_producer(queue, index + 1);
	*request = NULL;
	return 0;
}

NOINLINE HOT int verbs_post_send(struct ibv_qp *shell, struct ibv_send_wr *list,
				 struct ibv_send_wr **bad)
{
	struct qp_object *qp = verbs_lookup(shell, shell->handle);
	int error;

	if (unlikely(!bad))
		return EINVAL;
	*bad = list;
	if (unlikely(!qp || !list))
		return qp ? EINVAL : verbs_refuse_qp(shell);
	lock_take(&qp->post_lock);
	error = list->next ? write_list(qp, bad) : write_one(qp, bad);
	lock_release(&qp->post_lock);
	if (likely(!doorbell_ring(&qp->qp)))
		return error;
	*bad = list;
	return EINVAL;
}

int verbs_bind_mw(struct ibv_qp *shell, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad,
		request = { .wr_id = bind->wr_id,
			    .opcode = IBV_WR_BIND_MW,
			    .send_flags = bind->send_flags,
			    .bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info } };
	int error = bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED
			    ? EINVAL
			    : verbs_post_send(shell, &request, &bad);

	if (error)
		return errno = error;
	mw->rkey = request.bind_mw.rkey;
	return 0;
}
