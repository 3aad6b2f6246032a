/* What the transport's files share. */
#pragma once

#include "transport/transport.h"

#define CAUSE_SIZE 160

/* qp.c */
void qp_raise(struct qp *qp, enum ibv_event_type type);
void qp_report(struct qp *qp, enum counter counter, const char *format, ...) PRINTF(3) COLD;
/* Moves to the error state, and flushes both queues. */
void qp_fail(struct qp *qp);
/* Returns false if the CQ has failed. The caller then owes a call of qp_lose_cq(). */
bool qp_complete(struct qp *qp, struct cq *cq, struct ib_uverbs_wc *completion, bool solicited);
void qp_lose_cq(struct qp *qp);
/* How many packets the rate and the path allow now. If none, `*result` says why. */
uint32_t qp_room(struct qp *qp, struct path *path, uint32_t dest_qpn, enum run_result *result);
/* Fills in the fields that every packet of the QP has, and sends it. */
int qp_transmit(struct qp *qp, struct path *path, struct packet *frame, struct iovec *payload);

static inline struct injected_fault qp_inject(struct qp *qp, uint32_t kinds,
					      enum fault_direction direction, uint8_t opcode,
					      const union ibv_gid *peer)
{
	if (likely(!load_relaxed(qp->transport->intercepting)))
		return (struct injected_fault){ FAULT_NONE, 0 };
	if (!qp->receive_queue->shared)
		kinds &= ~SRQ_FAULTS;
	return qp->transport->ops->inject(qp, kinds, direction, fault_classify(opcode, qp->qpn),
					  peer);
}

/* Pollers read this count without the lock. */
static inline void transport_add_pending(struct transport *transport, int change)
{
	store_relaxed(&transport->sends_pending, transport->sends_pending + change);
}

static inline uint32_t packets_for(uint32_t length, uint32_t mtu)
{
	return length <= mtu ? 1 : ((length - 1) >> __builtin_ctz(mtu)) + 1;
}

static inline bool psn_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* memory.c: a failed access leaves its request and verdict here, for the report. */
struct access {
	struct key_request request;
	enum key_verdict verdict;
};

struct sge_list {
	const struct rxe_sge *sges;
	uint32_t count, pd;
};

/* These return -EACCES for a refused key and -EFAULT for memory that is not there. */
int memory_resolve(struct qp *qp, struct access *access, void **address);
/* Maps a range of the list to at most MAX_SGE pieces. */
int memory_map_list(struct qp *qp, const struct sge_list *list, uint32_t offset, uint32_t length,
		    uint32_t rights, struct iovec *pieces, struct access *access);
int memory_scatter(struct qp *qp, const struct sge_list *list, uint32_t offset, const void *from,
		   uint32_t length, struct access *access);
/* Stores the last eight bytes last, as programs that watch the end of a buffer expect. */
int memory_place(void *to, const void *from, uint32_t length);
int memory_atomic(void *target, const struct packet *packet, uint64_t *original);
const char *memory_describe(struct qp *qp, const struct access *access, int error,
			    char text[CAUSE_SIZE]);

/* window.c: these return what is wrong, or NULL. */
const char *window_bind(struct qp *qp, const struct rxe_send_wr *request);
const char *window_invalidate(struct qp *qp, uint32_t rkey, bool remote);

/* wqe.c */
enum wqe_flag {
	WQE_INLINE = 1,
	WQE_EXECUTED = 2,
	WQE_LOCAL = 4,
	WQE_AWAITS_RESPONSE = 8
};

struct wqe_kind {
	const char *name;
	uint8_t opcode; /* of a message in one packet */
	uint8_t wc_opcode;
	uint8_t qp_types; /* a bit for each enum ibv_qp_type */
	uint8_t flags;
	enum counter counter;
};

/* We keep a request's progress in the fields that the ring reserves for the kernel. */
#define wqe_flags(wqe) ((wqe)->mask)
#define wqe_end_psn(wqe) ((wqe)->last_psn)

const struct wqe_kind *wqe_kind(const struct rxe_send_wqe *wqe);
struct sge_list wqe_sges(const struct qp *qp, const struct rxe_send_wqe *wqe);
/* Checks a request and gives it its PSNs. A failure stays in its status until it is the oldest. */
void wqe_prepare(struct qp *qp, struct rxe_send_wqe *wqe);
void wqe_refuse(struct qp *qp, struct rxe_send_wqe *wqe, enum ibv_wc_status status,
		enum counter counter, const char *cause) COLD;
void wqe_refuse_access(struct qp *qp, struct rxe_send_wqe *wqe, const struct access *access,
		       int error) COLD;
/* Completes the oldest requests, as far as they are finished. */
void wqe_retire(struct qp *qp);
void wqe_flush(struct qp *qp);

static inline struct rxe_send_wqe *wqe_at(const struct qp *qp, uint32_t index)
{
	return ring_entry(&qp->send_queue, index);
}

/* requester.c */
/* The QP has a new path, and nothing in flight. */
void requester_adopt_path(struct qp *qp);
void requester_start(struct qp *qp);
/* The end of the READ request that covers this PSN. */
uint32_t requester_chunk_end(const struct qp *qp, const struct rxe_send_wqe *wqe, uint32_t psn);

/* recovery.c */
void recovery_on_send(struct qp *qp, const struct packet *frame, uint32_t end_psn);
void recovery_on_progress(struct qp *qp, uint32_t unacked_psn);
/* Goes back after a sequence NAK or an implied one, if a retry is left. */
void recovery_on_gap(struct qp *qp, enum counter counter);
void recovery_on_rnr(struct qp *qp, uint8_t timer);
void recovery_expire(struct qp *qp);
void recovery_stop(struct qp *qp);

/* The _receive functions return false to be given a frame's packets one by one. */
bool completer_receive(struct qp *qp, const struct packet *packet);
bool responder_receive(struct qp *qp, const struct packet *packet, const struct flow *flow);

/* execute.c: why a request was not carried out. */
struct refusal {
	uint8_t syndrome;
	enum counter counter;
	enum ibv_wc_status status; /* for the receive that the message had, if any */
	const char *cause;	   /* NULL if `access` says it */
	struct access access;
	int error;
};

/* Carries out an in-sequence request. Counts nothing if it returns false, so it can be retried. */
bool execute_request(struct qp *qp, const struct packet *packet, const struct flow *flow,
		     struct refusal *refusal);
bool receive_take(struct qp *qp);
bool receive_complete(struct qp *qp, struct ib_uverbs_wc *completion, bool solicited);
enum counter access_counter(enum key_verdict verdict, bool reading);

/* responses.c */
struct response *responses_add(struct qp *qp, const struct packet *packet);
bool responses_full(const struct qp *qp);
/* The READ or atomic accepted last, or NULL. */
const struct response *responses_latest(const struct qp *qp);
void responses_repeat(struct qp *qp, const struct packet *packet);
void responses_acknowledge(struct qp *qp, uint8_t syndrome, uint32_t psn);
void responses_drop(struct qp *qp);
