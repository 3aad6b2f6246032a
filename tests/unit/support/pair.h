/*
 * Two QPs, `a` and `b`, each with a transport of its own, joined by a simulated network on a
 * virtual clock. Nothing here needs cmocka, so the fuzz targets use it too.
 */
#pragma once

#include "base/list.h"
#include "device/summary.h"
#include "transport/qp_state.h"
#include "transport/wqe.h"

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
	uint64_t window; /* the shared budget; 0 for a path inside the host */
	bool srq, ipv6;
	bool lazy_clock; /* clears now_is_exact; only inside the host, with no rules or marks */
	bool predicts;	 /* tries predicted.h first; needs a lazy clock */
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
	struct adapter adapter;
	struct counters port;
	uint64_t counters[NAMED_COUNTERS];
	struct spinlock binding_lock;
	struct address address; /* its handle is AH */
	struct fault_rule rules[MAX_FAULT_RULES];
	struct fault_history fault_history;
	struct fault_cursor fault_cursor;

	uint8_t *memory;
	struct key_entry *region; /* all of the memory, with every right */
	uint32_t keys_made;
	uint64_t sends_posted, receives_posted; /* the next wr_id of each queue */

	/* What the transport has said. */
	enum ibv_event_type events[8];
	uint32_t event_count, notifications, failures;
	uint32_t predictions; /* packets sent or received that way */
	bool device_failed;
	char cause[CAUSE_SIZE], advice[CAUSE_SIZE];
	struct sent trace[TRACE_LENGTH]; /* frames are cut into their packets */
	uint32_t packets_sent;

	/* What happens to it. */
	bool path_full, marks_congestion;
	uint32_t lost_psn, losses; /* its packets with that PSN are lost, so many times */

	/* What it has asked for and not had yet. */
	bool requester_blocked, responder_blocked, owes_predicted_ack;
	uint64_t timer;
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

/* Puts a rule in force for this end. Aborts on bad syntax. */
struct fault_rule *add_rule(struct end *end, const char *text);
/* As after a long exchange without loss. */
void open_congestion_window(struct end *end);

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
struct ibv_sge sge_at(const struct end *end, uint32_t offset, uint32_t length);
/* Signalled, and with the same offset at both ends. */
struct send_wqe *post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
struct receive_wqe *post_receive(struct end *end, uint32_t offset, uint32_t length);
struct receive_wqe *post_receive_list(struct end *end, const struct ibv_sge *sges, uint32_t count);
void set_list(struct send_wqe *wqe, const struct ibv_sge *sges, uint32_t count);
bool poll_cq(struct cq *cq, struct completion *completion);
/* Writes bytes that depend on the end and on their place. */
void fill(struct end *end, uint32_t offset, uint32_t length);

/* driver.c */
/* Gives the QP one turn of its requester. Returns whether it has more to send at once. */
bool run_quantum(struct end *end);
/* Does all that the QP wants now. */
void serve(struct end *end);
void read_clock(struct end *end);
void deliver(struct end *to, const struct packet *frame, const struct flow *flow);

/* network.c */
int network_transmit(struct end *from, const struct packet *frame, struct iovec *payload);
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
