/*
 * A pipelined stream on RC. Both ends derive each message from the seed, so the server knows what
 * must come next. Every message but a READ is a delivery: it fills one of the server's slots and
 * is announced by immediate data. The server returns slots as credits, so it is never "not ready".
 */
#ifndef TRANSFER_STREAM_H
#define TRANSFER_STREAM_H

#include "session.h"

#define WINDOW 16
/* READs fetch from a constant slot that follows the others. */
#define READ_SLOT WINDOW

enum step_kind {
	STEP_SEND,
	STEP_WRITE,
	STEP_WRITE_WITH_IMM,
	STEP_READ,
	STEP_KINDS
};

struct step {
	enum step_kind kind;
	size_t length;
	size_t read_offset;
	uint64_t seed;
};

/* One QP. A request's wr_id is its lane's index. */
struct lane {
	uint32_t index;
	struct endpoint *endpoint;
	struct ibv_mr *mr;
	struct remote remote;
	uint64_t posted, completed;   /* steps */
	uint64_t delivered, credited; /* deliveries */
	bool crediting;
};

struct stream {
	struct session *session;
	struct ibv_cq *cq;
	struct lane *lanes;
	uint64_t bytes, delivered_bytes;
	double last_completion, longest_gap;
};

struct step stream_step(const struct stream *stream, const struct lane *lane, uint64_t number);
size_t stream_slot(const struct stream *stream, uint64_t slot);
/* Hands the completions that are ready to the handler, and returns how many there were. */
int stream_poll(struct stream *stream,
		void (*handle)(struct stream *stream, struct lane *lane, const struct ibv_wc *wc));

void stream_client(struct stream *stream);
void stream_server(struct stream *stream);

#endif
