/* Cases that take two processes. Each runs at both ends; the client makes the requests. */
#ifndef TWO_ENDS_H
#define TWO_ENDS_H

#include "common/check.h"
#include "common/pattern.h"
#include "common/rendezvous.h"
#include "common/work.h"

#define LENGTH (200 * 1000) /* several frames, and a short last packet */

struct side {
	bool serves;
	int socket;
	const char *address; /* the server's */
	struct adapter *adapter;
};

/* The server's memory. */
struct remote {
	uint64_t address;
	uint32_t rkey, srqn;
};

struct endpoint *side_connect(struct side *side, struct endpoint *endpoint);
struct endpoint *side_connect_rc(struct side *side);
/* Gives the client what the server passes. */
struct remote side_share(struct side *side, struct remote remote);
/* Posts a request, and waits for it to end with this status. */
void request(struct endpoint *endpoint, enum ibv_wr_opcode opcode, struct ibv_sge sge,
	     struct remote remote, enum ibv_wc_status status);

void case_dmabuf(struct side *side);
void case_null_region(struct side *side);
void case_rereg(struct side *side);
void case_rate_limit(struct side *side);
void case_xrc(struct side *side);
void case_flush(struct side *side);
void case_persistent_flush(struct side *side);
void case_ece(struct side *side);
void case_timestamps(struct side *side);
void case_moderation(struct side *side);
void case_domains(struct side *side);

#endif
