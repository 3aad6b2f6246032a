/*
 * What a process shows of its objects. It writes these in files of its own, and the daemon hands
 * the files to readers: `uroce status`, `rdma resource`, and peers that copy directly.
 */
#pragma once

#include <pthread.h>

#include "base/memory.h"
#include "device/keys.h"
#include "device/state.h"

#define MAX_HANDLES (1 << 21)

enum object_kind {
	OBJECT_MR = RESOURCE_MR,
	OBJECT_MW = RESOURCE_MW,
	OBJECT_QP = RESOURCE_QP,
	OBJECT_CQ = RESOURCE_CQ,
	OBJECT_SRQ = RESOURCE_SRQ,
	OBJECT_PD = RESOURCE_PD,
	OBJECT_AH = RESOURCE_AH,
	OBJECT_XRCD = RESOURCE_XRCD,
	OBJECT_TD = RESOURCE_TD,
	OBJECT_DM = RESOURCE_DM,
	OBJECT_CONTEXT,
	OBJECT_QP_HANDLE, /* to an XRC target */
};

struct object_summary {
	bool live;
	uint8_t kind, device;
	uint32_t context, pd; /* handles */
	uint32_t users;
	uint32_t key;  /* an MR's or MW's; an XRC SRQ's number, which is never 0 */
	uint64_t size; /* an MR's bytes, a CQ's entries */
};

struct process_file {
	uint32_t handles_used;
	struct object_summary objects[MAX_HANDLES]; /* by handle */
	struct key_table keys;
};

#define OWES_ANSWER UINT64_MAX /* as answered_at: an ACK or a response has yet to leave */

struct qp_summary {
	uint32_t qpn; /* 0 while the slot is free */
	uint8_t device, type, state;
	uint8_t member, turn;
	uint32_t epoch; /* rises with each change to anything but the PSNs and counters */
	uint32_t pd, srq, access, mtu;
	uint32_t dest_qpn, first_psn;
	uint8_t max_rd_atomic, max_dest_rd_atomic;
	union ibv_gid sgid, dgid;
	uint32_t counter_set; /* 0 is none; the daemon writes this */
	uint32_t sq_psn CACHE_ALIGNED;
	uint32_t rq_psn;
	uint64_t answered_at; /* its place in the ring to its peer after its last answer */
	uint64_t counters[NAMED_COUNTERS];
} CACHE_ALIGNED;

/* How a lane hears of packets in its inbox. */
enum attention {
	ATTENTION_POLLING,  /* someone looks often; no need to wake anyone */
	ATTENTION_ASLEEP,   /* wake the process's thread */
	ATTENTION_WATCHING, /* wake it too, but the program is busy and may be watching memory */
	ATTENTIONS = 4,
};

/* The start of a lane's file. The inbox's rings follow, at LANE_RINGS_OFFSET. */
struct lane_header {
	uint32_t attention CACHE_ALIGNED; /* plus ATTENTIONS for each change so far */
	uint32_t sender_changes CACHE_ALIGNED;
	uint64_t senders[LANE_WORDS]; /* lanes that have written to their ring here */
	/* Held by the process's thread, so that the kernel marks it on exit and on exec. */
	pthread_mutex_t alive CACHE_ALIGNED;
	uint64_t stamp_secret;	/* so that no payload can pass for a frame */
	int32_t pid, tid;	/* of the process and of its thread, as it sees them */
	uint64_t pid_namespace; /* 0 if it cannot see its own processes in /proc */
	uint32_t summaries_used;
	uint16_t summary_of[LANE_QPS]; /* by a QP number's index */
	struct qp_summary summaries[LANE_QPS];
};

#define LANE_RINGS_OFFSET ((sizeof(struct lane_header) + MAP_GRANULE - 1) & ~(MAP_GRANULE - 1))

static inline struct qp_summary *lane_find_summary(struct lane_header *header, uint32_t qpn)
{
	struct qp_summary *summary =
		&header->summaries[load_relaxed(&header->summary_of[qpn_index(qpn)]) % LANE_QPS];

	return qpn && load_acquire(&summary->qpn) == qpn ? summary : NULL;
}

/* A number for an object that no other process's has. */
static inline uint32_t object_number(unsigned int process, uint32_t handle)
{
	return handle * MAX_PROCESSES + process;
}
