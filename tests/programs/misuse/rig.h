/* One end of a connection between two processes, each of which plays its part of a case. */
#ifndef MISUSE_RIG_H
#define MISUSE_RIG_H

#include "common/check.h"
#include "common/rendezvous.h"
#include "common/work.h"

#define BUFFER_SIZE (256 << 10)
#define SMALL 64

struct rig {
	bool buggy, is_client;
	int peer; /* the TCP connection */
	struct adapter *adapter;
	struct endpoint_options options; /* a case may change these before the endpoint is made */
	struct ibv_comp_channel *channel;
	struct endpoint *endpoint;
	struct ibv_mr *buffer;
	struct remote {
		struct endpoint_address address;
		uint64_t buffer;
		uint32_t rkey;
	} remote;
	uint32_t psn_error; /* added to the peer's PSN as we connect */
};

struct misuse {
	const char *name;
	void (*prepare)(struct rig *rig); /* may be NULL, as may `server` */
	void (*client)(struct rig *rig);
	void (*server)(struct rig *rig);
};

/* Each list ends with a NULL name. */
extern const struct misuse buffer_cases[], object_cases[], queue_cases[], event_cases[];

/* `sge` may be NULL. A READ, a WRITE or an atomic goes to the peer's buffer. */
void post(struct rig *rig, enum ibv_wr_opcode opcode, struct ibv_sge *sge, unsigned int flags);
void post_small(struct rig *rig, enum ibv_wr_opcode opcode, unsigned int flags);
/* Posts a receive of the whole buffer. */
void post_receive(struct rig *rig);
/* A server's part. */
void receive_one(struct rig *rig);

#endif
