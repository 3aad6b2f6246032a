/*
 * This process's attachment to the devices.
 *
 * Locks nest in this order: process.lock, a lane's lock, then any of the small ones.
 */
#pragma once

#include "base/list.h"
#include "base/spinlock.h"
#include "control/directory.h"
#include "control/protocol.h"
#include "device/summary.h"

#define MAX_PROCESS_LANES 32
#define REMOVAL_ADVICE \
	"by `uroce down`, a signal to the daemon or the loss of the state directory; start the program again"

struct lane;
struct object;

struct process {
	struct state *state;
	struct process_file *file;
	struct object **objects; /* by handle */
	uint32_t slot;
	bool waits_for_stopped;
	uint32_t lane_count;
	struct lane *lanes[MAX_PROCESS_LANES];
	int wake_fd;  /* wakes the thread */
	int epoll_fd; /* the sockets that the thread watches */

	pthread_mutex_t lock CACHE_ALIGNED; /* for creating, changing and destroying objects */
	struct list contexts;
	uint32_t *free_handles, free_handle_count;
	uint32_t *free_keys, free_key_count, keys_used;
	uint32_t next_lane;
	uint32_t last_fault_id; /* the newest rule that has been offered the existing QPs */
	struct spinlock binding_lock;

	pthread_mutex_t control_lock;
	struct directory directory;
	int control; /* negative while the daemon is gone */
	int lease, file_fd;
	int port_keeper; /* holds port 4791's sockets open, should the daemon die */
};

/* NULL until attached, and again in a forked child. */
extern struct process *current_process;

/* So that a signal handler which calls in again is refused, and does not wait for itself. */
extern __thread unsigned int locks_held __attribute__((tls_model("initial-exec")));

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

/* Attaches on first use. */
int process_get(struct process **process);
/* Logs the reason, if the daemon gives one. `sent` and `received` may be NULL. */
int process_call(struct process *process, struct control_request *request,
		 const struct control_fds *sent, struct control_reply *reply,
		 struct control_fds *received);
int process_tell(struct process *process, enum control_op op, uint32_t number, uint32_t device);
/* Drops a dead daemon's socket and looks for a new one. Returns the socket, or -1. */
int process_check_daemon(struct process *process);
/* For callers that need no attachment: one request on a connection of its own. */
int daemon_call_once(struct control_request *request, const struct control_fds *sent);

/* Whether any RC QP is in RTS. Takes no lock. */
bool process_has_connections(const struct process *process);

/* Sends what the process still owes its peers, such as ACKs. For when it exits. */
void process_flush(void);
