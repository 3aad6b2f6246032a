/* Single checked operations from the client to the server. Both ends call each of these. */
#ifndef TRANSFER_MESSAGE_H
#define TRANSFER_MESSAGE_H

#include "layout.h"

struct channel {
	struct session *session;
	struct endpoint *endpoint;
	struct ibv_mr *mr;
	uint64_t serial; /* of the operation; seeds its data */
};

enum shape {
	SHAPE_SCATTERED = 1 << 0,
	SHAPE_INLINE = 1 << 1,
	SHAPE_UNSIGNALLED = 1 << 2,
	SHAPE_COUNT = 1 << 3,
};

struct message {
	enum ibv_wr_opcode opcode;
	size_t length;
	unsigned int shape;
};

void check_message(struct channel *channel, struct message message);
void check_atomics(struct channel *channel);
void check_fence(struct channel *channel, size_t length);

#endif
