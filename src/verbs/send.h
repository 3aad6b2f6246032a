/* ibv_post_send() and ibv_bind_mw(). Like all verbs here, they return a positive errno value. */
#pragma once

#include "transport/wqe.h"

int verbs_post_send(struct ibv_qp *shell, struct ibv_send_wr *list, struct ibv_send_wr **bad);
int verbs_bind_mw(struct ibv_qp *shell, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* These serve the ibv_wr_ calls too. */
bool verbs_lacks_opcode(const struct qp *qp, unsigned int opcode);

static inline void wqe_begin(struct send_wqe *wqe, uint64_t wr_id, unsigned int opcode,
			     unsigned int flags)
{
	wqe->wr_id = wr_id;
	wqe->opcode = min_u64(opcode, WQE_OPCODES - 1);
	wqe->flags = flags;
}

static inline void wqe_set_sges(struct send_wqe *wqe, const struct ibv_sge *sges, uint32_t count)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; i++) {
		wqe->sges[i] = sges[i];
		length += sges[i].length;
	}
	wqe->num_sge = count;
	wqe->length = length;
}

/* Returns false if the data would exceed `most` bytes in all. */
static inline bool wqe_add_inline(struct send_wqe *wqe, const void *data, size_t length,
				  uint32_t most)
{
	if (unlikely(length > most - wqe->length))
		return false;
	if (length)
		memcpy((char *)wqe->sges + wqe->length, data, length);
	wqe->length += length;
	return true;
}

static inline void wqe_set_bind(struct send_wqe *wqe, const struct ibv_mw *mw, uint32_t rkey,
				const struct ibv_mw_bind_info *info)
{
	wqe->bind = (struct bind_request){ .address = info->addr,
					   .length = info->length,
					   .region_key = info->mr ? info->mr->lkey : 0,
					   .window_key = mw ? mw->rkey : 0,
					   .new_key = rkey,
					   .access = info->mw_access_flags };
}
