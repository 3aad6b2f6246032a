/* The seeded messages of a workload, which both of its ends work out for themselves. */
#ifndef SCENARIOS_PLAN_H
#define SCENARIOS_PLAN_H

#include "connection.h"

#define MAX_BATCH 56
/* Each message of a batch has this much memory to itself, at both ends. */
#define SLOT_BYTES (128 << 10)

struct message {
	uint64_t id; /* also the seed of all that is left to chance */
	enum ibv_wr_opcode opcode;
	uint32_t length;
	unsigned int flags;
	size_t offset; /* of its slot */
};

struct batch {
	int count;
	struct message messages[MAX_BATCH];
};

struct batch plan_batch(enum ibv_qp_type type, bool pipelined, uint64_t seed);
bool takes_receive(const struct message *message);
/* Cuts the message's slot into at most `most` pieces with gaps between, and returns how many. */
int plan_scatter(const struct message *message, const struct ibv_mr *mr, struct ibv_sge *sges,
		 int most);

#endif
