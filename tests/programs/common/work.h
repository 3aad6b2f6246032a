/* Posting work requests and waiting for their completions. */
#ifndef TESTS_WORK_H
#define TESTS_WORK_H

#include "endpoint.h"

/* A signalled request to the endpoint's peer. It points at sge, which may be NULL. */
struct ibv_send_wr work_request(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				struct ibv_sge *sge);
/* Names the remote memory, in the fields that the request's opcode uses. */
void work_aim(struct ibv_send_wr *wr, uint64_t address, uint32_t rkey);
/* Posts a chain in the endpoint's style, classic or ibv_wr_*(), and returns the errno. */
int work_post(struct endpoint *endpoint, struct ibv_send_wr *wr);
/* Posts to the endpoint's SRQ if it has one, and returns the errno. */
int work_receive(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges, int count);
/* A request that opens a type 2 window on all of mr, under the given key. */
struct ibv_send_wr work_bind(struct ibv_mw *mw, uint32_t rkey, struct ibv_mr *mr);

/* Waits for the next completion, checks its status and yields it. */
#define COMPLETION(cq, status) completion_expect(__FILE__, __LINE__, cq, status)
#define SUCCESS(cq) COMPLETION(cq, IBV_WC_SUCCESS)

struct ibv_wc completion_expect(const char *file, int line, struct ibv_cq *cq,
				enum ibv_wc_status status);
/* Polls for 20 ms, so that a completion on its way would be seen. */
bool cq_stays_empty(struct ibv_cq *cq);

#endif
