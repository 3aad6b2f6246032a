/* A send work request: its form in the queue, its checks and its completion. */
#pragma once

#include "transport/memory.h"
#include "transport/memory_window.h"

#define WQE_OPCODES 32 /* a request with a higher opcode is stored as the last, which is unused */

enum wqe_trait {
	WQE_LOCAL = 1 << 0,	      /* sends nothing */
	WQE_AWAITS_RESPONSE = 1 << 1, /* an ACK does not finish it */
	WQE_FETCHES = 1 << 2,	      /* its buffer is written */
	WQE_ATOMIC = 1 << 3,	      /* its length is 8 */
	WQE_SENDS = 1 << 4,
	WQE_EXECUTED = 1 << 5, /* a local request that has been carried out */
	WQE_FLUSHES = 1 << 6,
};

struct send_wqe {
	/* As posted. */
	uint64_t wr_id;
	uint64_t length;
	uint32_t immediate; /* in host order, or the key to invalidate, or the FETH */
	uint8_t opcode;	    /* enum ibv_wr_opcode */
	uint8_t flags;	    /* enum ibv_send_flags */
	uint8_t num_sge;

	/* From wqe_prepare() on. */
	uint8_t status; /* enum ibv_wc_status */
	uint32_t first_psn, end_psn;

	union {
		struct {
			uint64_t address;
			uint64_t compare_add;
			union {
				uint64_t swap;
				uint64_t flush_length;
			};
			uint32_t rkey;
			uint32_t srqn; /* on XRC, also for a SEND */
		} remote;
		struct {
			uint32_t address_handle, qpn, qkey;
		} datagram;
		struct bind_request bind;
	};
	/* A copy of the opcode's row, and of its progress. */
	struct wqe_kind {
		uint8_t traits;
		uint8_t packet_opcode; /* of a message in one packet */
		uint8_t wc_opcode, wc_flags;
		uint8_t counter;
	} __attribute__((aligned(8))) kind;
	struct ibv_sge sges[]; /* or the data, with IBV_SEND_INLINE */
};

static inline struct send_wqe *wqe_at(const struct qp *qp, uint32_t index)
{
	return ring_entry(&qp->send_queue, index);
}

static inline struct send_wqe *wqe_oldest(const struct qp *qp)
{
	return wqe_at(qp, qp->send_queue.consumer);
}

static inline struct sge_list wqe_sges(const struct qp *qp, const struct send_wqe *wqe)
{
	return (struct sge_list){ wqe->sges, wqe->num_sge, qp->pd };
}

/* These take a posted opcode: its enum wqe_trait bits, and "a SEND" or the like. */
unsigned int wqe_traits(uint8_t opcode);
const char *wqe_name(uint8_t opcode);

/* Begins the next request, whose opcode this is, at the next PSN. The caller gives it its end. */
void wqe_admit(struct qp *qp, struct send_wqe *wqe, uint8_t opcode);
/* Checks a request and gives it its PSNs. A failure stays in its status until it is the oldest. */
void wqe_prepare(struct qp *qp, struct send_wqe *wqe);
void wqe_refuse(struct qp *qp, struct send_wqe *wqe, enum ibv_wc_status status,
		const struct failure *failure) COLD;
void wqe_refuse_access(struct qp *qp, struct send_wqe *wqe, const struct access *failed,
		       int error) COLD;
/* Completes the oldest requests, as far as they are finished. */
void wqe_retire(struct qp *qp);
/* Refuses the oldest request, which fails the QP at once. */
void wqe_fail_oldest(struct qp *qp, enum ibv_wc_status status, const struct failure *failure) COLD;
/* These two empty the send queue: with flush errors, and without completions. */
void wqe_flush(struct qp *qp) COLD;
void wqe_discard_all(struct qp *qp) COLD;
