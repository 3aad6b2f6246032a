/*
 * Two QPs, `a` and `b`, each with a transport of its own, joined by a simulated network on a
 * virtual clock. Nothing here needs cmocka, so the fuzz targets use it too.
 */
#pragma once

#include "base/list.h"
#include "transport/transport.h"

#define MEMORY_SIZE MIB
#define QUEUE_DEPTH 63
#define LIST_LENGTH 4
#define INLINE_SIZE 512
#define TRACE_LENGTH 1024
#define PD 1
#define QKEY 0x11111111
#define AH 5
#define LATENCY MICROSECOND
#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_RIGHTS (REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

/* Change this between pair_reset() and pair_connect(). */
struct setup {
	enum ibv_qp_type type;
	struct ibv_qp_attr attr;
	uint32_t frame_packets;
	uint32_t cq_size;
	uint64_t window; /* 0 for a path inside the host */
	bool srq, ipv6;
};

struct sent {
	uint64_t time;
	struct packet packet; /* without its payload */
};

struct end {
	struct qp qp;
	struct transport transport;
	struct end *peer;
	struct cq send_cq, receive_cq;
	struct receive_queue receives;
	struct response responses[MAX_RD_ATOMIC];
	struct counters port;
	uint64_t counters[NAMED_COUNTERS];
	struct spinlock binding_lock;

	uint8_t *memory;
	struct key_entry *region; /* all of the memory, with every right */
	uint32_t keys_made;
	uint64_t sends_posted, receives_posted; /* the next wr_id of each queue */

	/* What the transport has said. */
	enum ibv_event_type events[8];
	uint32_t event_count, notifications, failures;
	char cause[256];
	struct sent trace[TRACE_LENGTH]; /* frames are cut into their packets */
	uint32_t packets_sent;

	/* What happens to it. */
	bool intercepting;
	struct injected_fault fault; /* fires once */
	bool path_full, marks_congestion;
	uint32_t lost_psn, losses; /* its packets with that PSN are lost, so many times */
	bool requester_blocked, responder_blocked;
};

/* Of each thousand frames. */
struct weather {
	uint32_t lost, duplicated, delayed;
	uint64_t dice;
};

extern struct setup setup;
extern struct weather weather;
extern struct end a, b;
extern uint64_t now;

/* pair.c */
void pair_reset(void);
/* Leaves both QPs in RESET. */
void pair_create(void);
int try_modify(struct end *end, enum ibv_qp_state state, int mask);
/* Takes one step of RESET, INIT, RTR, RTS with the attributes in `setup`. */
int try_advance(struct end *end, int mask_changes);
void bring_to(struct end *end, enum ibv_qp_state state);
void pair_connect(void);
struct key_entry *add_region(struct end *end, uint32_t offset, uint64_t length, uint32_t access);
/* A key that is not valid yet, such as an unbound window's. */
struct key_entry *add_key(struct end *end, enum key_kind kind);

/* The nth PSN of either direction. */
static inline uint32_t psn_at(uint32_t n)
{
	return (setup.attr.sq_psn + n) & PSN_MASK;
}

static inline uint64_t address_of(const struct end *end, uint32_t offset)
{
	return (uintptr_t)end->memory + offset;
}

/* work.c: a request can still be changed until the network runs. */
struct rxe_sge sge_at(const struct end *end, uint32_t offset, uint32_t length);
/* Signalled, and with the same offset at both ends. */
struct rxe_send_wqe *post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset,
			  uint32_t length);
struct rxe_recv_wqe *post_receive(struct end *end, uint32_t offset, uint32_t length);
bool poll_cq(struct cq *cq, struct ib_uverbs_wc *completion);
/* Writes bytes that depend on the end and on their place. */
void fill(struct end *end, uint32_t offset, uint32_t length);

/* network.c */
int network_transmit(struct qp *qp, struct path *path, const struct packet *frame,
		     struct gather *payload);
void network_clear(void);
/* Returns false if nothing more happens up to that time. */
bool step(uint64_t until);
void run_for(uint64_t duration);
/* Runs until nothing is in flight and no timer is set. */
void settle(void);
/* Hands over a packet as if from the peer, whose memory is the payload unless it has one. */
void forge(struct end *to, struct packet packet);

static inline void lose(struct end *from, uint32_t n, uint32_t times)
{
	from->lost_psn = psn_at(n);
	from->losses = times;
}
