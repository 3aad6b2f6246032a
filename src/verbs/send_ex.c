#include "verbs/send_ex.h"

#include "base/compat.h"
#include "objects/qp.h"
#include "progress/doorbell.h"
#include "verbs/lookup.h"
#include "verbs/send.h"

/* What struct ibv_qp_ex has after wr_abort, in a libibverbs that may be newer than our headers. */
struct later_operations {
	void (*atomic_write)(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address,
			     const void *value);
	void (*flush)(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address, size_t length,
		      uint8_t type, uint8_t level);
};

static struct qp_object *qp_of(const struct ibv_qp_ex *shell)
{
	return verbs_lookup(shell, shell->qp_base.handle);
}

static void wr_start(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = qp_of(shell);

	if (unlikely(!qp))
		return;
	lock_take(&qp->post_lock);
	qp->list.end = ring_producer(&qp_transport(qp)->send_queue);
	qp->list.error = 0;
	qp->list.last = NULL;
}

static void wr_abort(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = qp_of(shell);

	if (likely(qp))
		lock_release(&qp->post_lock);
}

static HOT int wr_complete(struct ibv_qp_ex *shell)
{
	struct qp_object *qp = qp_of(shell);
	int error;

	if (unlikely(!qp))
		return verbs_refuse_inherited();
	error = qp->list.error;
	if (likely(!error))
		ring_set_producer(&qp_transport(qp)->send_queue, qp->list.end);
	lock_release(&qp->post_lock);
	return error ? error : -doorbell_ring(&qp->qp);
}

/* Adds a request with no data to the list. Returns NULL if the list has failed. */
static struct send_wqe *add(struct ibv_qp_ex *shell, unsigned int opcode, uint32_t immediate)
{
	struct qp_object *qp = qp_of(shell);
	struct send_wqe *wqe;

	if (unlikely(!qp || qp->list.error))
		return NULL;
	if (unlikely(!qp_object_has_room(qp, qp->list.end))) {
		qp->list.error = qp->held.qp ? ENOMEM : ENOSPC; /* as mlx5 has it, and as rxe has */
		return NULL;
	}
	wqe = qp->list.last = wqe_at(qp_transport(qp), qp->list.end++);
	wqe_begin(wqe, shell->wr_id, opcode, shell->wr_flags & ~IBV_SEND_INLINE);
	wqe_set_sges(wqe, NULL, 0);
	wqe->immediate = immediate;
	wqe->datagram.address_handle = 0;
	return wqe;
}

static struct send_wqe *add_remote(struct ibv_qp_ex *shell, unsigned int opcode, uint32_t immediate,
				   uint32_t rkey, uint64_t address)
{
	struct send_wqe *wqe = add(shell, opcode, immediate);

	if (likely(wqe)) {
		wqe->remote.address = address;
		wqe->remote.rkey = rkey;
	}
	return wqe;
}

static void wr_send(struct ibv_qp_ex *shell)
{
	add(shell, IBV_WR_SEND, 0);
}

static void wr_send_imm(struct ibv_qp_ex *shell, __be32 immediate)
{
	add(shell, IBV_WR_SEND_WITH_IMM, be32toh(immediate));
}

static void wr_send_inv(struct ibv_qp_ex *shell, uint32_t rkey)
{
	add(shell, IBV_WR_SEND_WITH_INV, rkey);
}

static void wr_local_inv(struct ibv_qp_ex *shell, uint32_t rkey)
{
	add(shell, IBV_WR_LOCAL_INV, rkey);
}

static void wr_rdma_read(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address)
{
	add_remote(shell, IBV_WR_RDMA_READ, 0, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address)
{
	add_remote(shell, IBV_WR_RDMA_WRITE, 0, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	add_remote(shell, IBV_WR_RDMA_WRITE_WITH_IMM, be32toh(immediate), rkey, address);
}

/* For an opcode that an adapter may lack. */
static struct send_wqe *add_optional(struct ibv_qp_ex *shell, unsigned int opcode, uint32_t rkey,
				     uint64_t address)
{
	struct qp_object *qp = qp_of(shell);

	if (likely(qp) && verbs_lacks_opcode(qp_transport(qp), opcode))
		qp->list.error = EINVAL;
	return add_remote(shell, opcode, 0, rkey, address);
}

static void add_atomic(struct ibv_qp_ex *shell, unsigned int opcode, uint32_t rkey,
		       uint64_t address, uint64_t compare_add, uint64_t swap)
{
	struct send_wqe *wqe = add_optional(shell, opcode, rkey, address);

	if (likely(wqe)) {
		wqe->remote.compare_add = compare_add;
		wqe->remote.swap = swap;
	}
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	add_atomic(shell, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address,
				uint64_t addend)
{
	add_atomic(shell, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, addend, 0);
}

static void wr_atomic_write(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address,
			    const void *value)
{
	struct send_wqe *wqe = add_optional(shell, IBV_WR_ATOMIC_WRITE, rkey, address);

	if (likely(wqe)) { /* every slot has room for a scatter entry, and so for this */
		wqe->flags |= IBV_SEND_INLINE;
		wqe_add_inline(wqe, value, sizeof(uint64_t), sizeof(uint64_t));
	}
}

static void wr_flush(struct ibv_qp_ex *shell, uint32_t rkey, uint64_t address, size_t length,
		     uint8_t type, uint8_t level)
{
	uint32_t feth = type & ~FETH_PLACEMENT_MASK ? 0 : type | level << FETH_LEVEL_SHIFT;
	struct send_wqe *wqe = add_remote(shell, IBV_WR_FLUSH, feth, rkey, address);

	if (likely(wqe))
		wqe->remote.flush_length =
			feth & FETH_WHOLE_REGION ? min_u64(length, UINT32_MAX) : length;
}

static void wr_bind_mw(struct ibv_qp_ex *shell, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct send_wqe *wqe = add(shell, IBV_WR_BIND_MW, 0);

	if (likely(wqe))
		wqe_set_bind(wqe, mw, rkey, info);
}

/* The QP whose last request a setter may change, or NULL if the list has failed. */
static struct qp_object *qp_to_set(const struct ibv_qp_ex *shell)
{
	struct qp_object *qp = qp_of(shell);

	if (unlikely(!qp || qp->list.error))
		return NULL;
	if (unlikely(!qp->list.last))
		qp->list.error = EINVAL;
	return qp->list.last ? qp : NULL;
}

static void wr_set_ud_addr(struct ibv_qp_ex *shell, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct qp_object *qp = qp_to_set(shell);

	if (unlikely(!qp) || qp_transport(qp)->service.connected)
		return;
	qp->list.last->datagram.address_handle = ah ? ah->handle : 0;
	qp->list.last->datagram.qpn = qpn;
	qp->list.last->datagram.qkey = qkey;
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *shell, uint32_t srqn)
{
	struct qp_object *qp = qp_to_set(shell);

	if (likely(qp) && qp->list.last->opcode != IBV_WR_BIND_MW)
		qp->list.last->remote.srqn = srqn;
}

static void wr_set_sge_list(struct ibv_qp_ex *shell, size_t count, const struct ibv_sge *sges)
{
	struct qp_object *qp = qp_to_set(shell);

	if (unlikely(!qp))
		return;
	qp->list.last->flags &= ~IBV_SEND_INLINE;
	if (unlikely(count > qp->cap.max_send_sge))
		qp->list.error = ENOSPC;
	else
		wqe_set_sges(qp->list.last, sges, count);
}

static HOT void wr_set_sge(struct ibv_qp_ex *shell, uint32_t lkey, uint64_t address,
			   uint32_t length)
{
	wr_set_sge_list(shell, 1, &(struct ibv_sge){ address, length, lkey });
}

static void wr_set_inline_data_list(struct ibv_qp_ex *shell, size_t count,
				    const struct ibv_data_buf *buffers)
{
	struct qp_object *qp = qp_to_set(shell);

	if (unlikely(!qp))
		return;
	qp->list.last->flags |= IBV_SEND_INLINE;
	wqe_set_sges(qp->list.last, NULL, 0);
	for (size_t i = 0; i < count && !qp->list.error; i++)
		if (!wqe_add_inline(qp->list.last, buffers[i].addr, buffers[i].length,
				    qp->cap.max_inline_data))
			qp->list.error = ENOSPC;
}

static HOT void wr_set_inline_data(struct ibv_qp_ex *shell, void *address, size_t length)
{
	wr_set_inline_data_list(shell, 1, &(struct ibv_data_buf){ address, length });
}

void verbs_extend_qp(struct ibv_qp_ex *shell, uint64_t operations)
{
	struct later_operations *later = (struct later_operations *)(&shell->wr_abort + 1);

	shell->wr_start = wr_start;
	shell->wr_complete = wr_complete;
	shell->wr_abort = wr_abort;
	shell->wr_send = wr_send;
	shell->wr_send_imm = wr_send_imm;
	shell->wr_send_inv = wr_send_inv;
	shell->wr_local_inv = wr_local_inv;
	shell->wr_rdma_read = wr_rdma_read;
	shell->wr_rdma_write = wr_rdma_write;
	shell->wr_rdma_write_imm = wr_rdma_write_imm;
	shell->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	shell->wr_atomic_fetch_add = wr_atomic_fetch_add;
	shell->wr_bind_mw = wr_bind_mw;
	shell->wr_set_ud_addr = wr_set_ud_addr;
	shell->wr_set_xrc_srqn = wr_set_xrc_srqn;
	shell->wr_set_sge = wr_set_sge;
	shell->wr_set_sge_list = wr_set_sge_list;
	shell->wr_set_inline_data = wr_set_inline_data;
	shell->wr_set_inline_data_list = wr_set_inline_data_list;
	/* Only a provider that accepts these flags has room for their functions. */
	if (operations & IBV_QP_EX_WITH_ATOMIC_WRITE)
		later->atomic_write = wr_atomic_write;
	if (operations & IBV_QP_EX_WITH_FLUSH)
		later->flush = wr_flush;
	verbs_announce((struct object *)qp_of(shell), shell);
}
