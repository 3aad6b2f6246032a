/* All the lanes of a process. */
#pragma once

#include "base/list.h"
#include "base/spinlock.h"
#include "client/client.h"
#include "device/path.h"
#include "fault/stream.h"
#include "transport/xrc.h"

struct engine {
	struct client *client;
	uint32_t lane_count;
	struct lane *lanes[MAX_PROCESS_LANES];
	uint32_t next_lane;
	int epoll_fd; /* the sockets that the thread watches */
	bool waits_for_stopped, shortcuts;
	struct address **addresses; /* by handle */
	struct spinlock binding_lock;
	struct fault_streams fault_streams;
	/* The thread calls this when the devices change. It returns false to be called again. */
	bool (*on_change)(struct engine *engine);
	/* If it is set, the thread calls this ten times a second. */
	void (*watchdog)(struct engine *engine, uint64_t now);

	pthread_mutex_t moderation_lock;
	struct list moderated_cqs;
	bool moderates; /* that list is not empty */
	struct xrc_table xrc_table;
};

/* So that a signal handler which calls in again is refused, and does not wait for itself. */
extern THREAD_LOCAL unsigned int locks_held;

static inline void note_locking(void)
{
	locks_held++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void note_unlocked(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	locks_held--;
}

static inline bool thread_holds_locks(void)
{
	return locks_held;
}

#define for_each_lane(lane, engine, mask) \
	for (uint32_t left_ = (mask);     \
	     left_ && ((lane) = (engine)->lanes[__builtin_ctz(left_)], 1); left_ &= left_ - 1)

static inline uint32_t engine_lane_count(const struct engine *engine)
{
	return load_acquire(&engine->lane_count);
}

/* Starts its thread too. `engine` must be zeroed. Logs the cause of a failure. */
int engine_start(struct engine *engine, struct client *client,
		 bool (*on_change)(struct engine *engine));
/* Waits until whatever a lane began before the call has ended. */
void engine_quiesce(struct engine *engine);
/* Makes an address handle known to requests, or with NULL forgets it and waits for its users. */
void engine_set_address(struct engine *engine, uint32_t handle, struct address *address);
/* Waits until no access that was allowed by this key, now withdrawn, is still under way. */
void engine_withdraw_key(struct engine *engine, uint32_t key);
/* The same for other processes' direct copies alone. It takes no lock. */
void engine_revoke_copies(struct engine *engine, uint32_t key);
/* Locks the lanes, as far as that is safe within free(). Returns a bit for each that it has. */
uint32_t engine_pause(struct engine *engine);
void engine_resume(struct engine *engine, uint32_t paused);
/* Whether any reliable QP is in RTS. Takes no lock. */
bool engine_has_connections(const struct engine *engine);
/* Sends what the process still owes its peers, such as ACKs. For when it exits. */
void engine_flush(struct engine *engine);
void engine_close_sockets(struct engine *engine);
