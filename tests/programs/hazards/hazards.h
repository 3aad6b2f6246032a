/* A server and a client with a bug that adapters let pass most of the time, and its cure. */
#ifndef HAZARDS_H
#define HAZARDS_H

#include <stdint.h>

#include "common/check.h"
#include "common/pattern.h"
#include "common/rendezvous.h"
#include "common/work.h"

struct side {
	bool server;
	bool buggy;
	int socket;
	struct adapter *adapter;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq; /* for sends and receives */
	struct endpoint *endpoint;
	char **words; /* that follow on the command line */
};

struct remote {
	uint64_t address;
	uint64_t rkey;
};

/* Gives the peer this region, and returns the peer's. */
struct remote share(struct side *side, const struct ibv_mr *mr);
/* A signalled request. */
void post(struct side *side, enum ibv_wr_opcode opcode, struct ibv_sge sge, struct remote remote);
void post_receive(struct side *side, struct ibv_sge sge);
bool has_word(const struct side *side, const char *word);

void run_stale(struct side *side);
void run_churn(struct side *side);
void run_reuse(struct side *side);
void run_deregister(struct side *side);
void run_reply(struct side *side);
void run_poll_once(struct side *side);
void run_last_byte(struct side *side);
void run_flag(struct side *side);
void run_arm(struct side *side);

#endif
