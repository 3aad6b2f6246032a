/*
 * Programs that rely on what some adapter does not do, each with its corrected twin, and the peer
 * that they talk to.
 */
#ifndef TESTS_HABITS_H
#define TESTS_HABITS_H

#include "common/check.h"
#include "common/work.h"

#define DEPTH 16
#define BUFFER_BYTES 4096
#define CAUGHT 3 /* the exit status of a program whose bug has shown */

struct side {
	int fd;
	bool corrected;
	struct adapter *adapter;
	struct ibv_mr *mr;
	struct endpoint endpoint;
	struct ibv_cq_ex *extended_cq;	  /* the send CQ, if the endpoint is extended */
	struct ibv_comp_channel *channel; /* of the receive CQ */
	uint64_t peer_address;
	uint32_t peer_rkey;
};

enum request {
	REQUEST_SEND, /* so many bytes; answers once that has completed */
	REQUEST_ECHO, /* so many messages; answers at once */
	REQUEST_WORD, /* answers with the first word of its buffer */
};

/* side.c */
/* Leaves the QP in INIT, and the peer's addresses known. */
void side_open(struct side *side, enum ibv_qp_type type, bool extended, int gid_index);
void side_connect(struct side *side);
void side_post_receive(struct side *side, uint64_t id, size_t length);
int side_post_send(struct side *side, size_t length, bool signalled);
uint64_t ask_peer(const struct side *side, enum request request, uint64_t argument);
void serve(struct side *side);
int find_ipv4_gid(void);
_Noreturn void caught(const char *symptom);

/* programs.c: each ends if its bug shows. */
struct program {
	const char *name;
	enum ibv_qp_type type;
	bool extended;
	void (*run)(struct side *side);
};

const struct program *program_find(const char *name);

/* survey.c: prints NAME=VALUE lines. With `largest`, it also creates the largest queues. */
void survey(bool largest);
void exhaust_qps(void);

/* memlock.c: returns with all of the limit locked. */
void fill_memlock(void);

#endif
