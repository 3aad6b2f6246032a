/* What the two ends of a transfer share. Both run the same code, in step. */
#ifndef TRANSFER_SESSION_H
#define TRANSFER_SESSION_H

#include "common/check.h"
#include "common/pattern.h"
#include "common/rendezvous.h"
#include "common/work.h"

#define GUARD 0xa5
#define GUARD_BYTES 64

/* The client's options, which it hands to the server. */
struct plan {
	uint32_t mode;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	uint32_t qps;
	uint32_t flow_label;
	uint8_t timeout; /* the QPs' attribute, or 0 for the usual one */
	bool until_input;
	uint64_t size;
	uint64_t bytes;
	uint64_t count;
	uint64_t seed;
};

struct session {
	struct adapter *adapter;
	struct plan plan;
	int socket;
	bool server;
};

struct remote {
	uint64_t address;
	uint32_t rkey;
	uint32_t window_rkey;
};

struct endpoint *session_connect(struct session *session, struct endpoint_options options);
void session_disconnect(struct session *session, struct endpoint *endpoint);
/* Offers a place in mr and returns the peer's offer. Also a barrier. */
struct remote session_share(struct session *session, const struct ibv_mr *mr, size_t offset,
			    uint32_t window_rkey);

void run_matrix(struct session *session);
void run_single(struct session *session);
void run_stream(struct session *session);
void run_fetch_add(struct session *session);
void run_watch(struct session *session);

#endif
