/* A queue pair with its completion queues, and the steps that connect it. */
#ifndef TESTS_ENDPOINT_H
#define TESTS_ENDPOINT_H

#include <stdbool.h>

#include "adapter.h"

#define ENDPOINT_QKEY 0x11223344
#define ENDPOINT_MAX_SGE 4
#define ENDPOINT_MAX_INLINE 256
#define GRH_BYTES 40

/* Start from endpoint_defaults(). What a transition sets may be changed until it is made. */
struct endpoint_options {
	enum ibv_qp_type type;
	unsigned int depth, max_inline;
	bool extended; /* post through ibv_wr_*() */
	bool signal_all;
	struct ibv_cq *send_cq, *recv_cq; /* NULL: the endpoint makes its own */
	struct ibv_srq *srq;
	unsigned int access;
	uint32_t psn;
	uint32_t flow_label;
	uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer;
	uint8_t max_rd_atomic, max_dest_rd_atomic;
};

/* What a peer must know. */
struct endpoint_address {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t psn;
};

struct endpoint {
	struct adapter *adapter;
	struct endpoint_options options;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp *qp;
	struct endpoint_address peer;
	struct ibv_ah *ah; /* UD alone: leads to the peer */
};

struct endpoint_options endpoint_defaults(enum ibv_qp_type type);
/* The QP is left in RESET. */
struct endpoint *endpoint_create(struct adapter *adapter, struct endpoint_options options);
void endpoint_destroy(struct endpoint *endpoint);
struct endpoint_address endpoint_address(const struct endpoint *endpoint);

/* Fills attr for the usual step into a state, towards endpoint->peer, and returns its mask. */
int endpoint_transition(const struct endpoint *endpoint, enum ibv_qp_state state,
			struct ibv_qp_attr *attr);
void endpoint_move(struct endpoint *endpoint, enum ibv_qp_state state);
/* From RESET to RTS. */
void endpoint_connect(struct endpoint *endpoint, struct endpoint_address peer);
enum ibv_qp_state endpoint_state(const struct endpoint *endpoint);

#endif
