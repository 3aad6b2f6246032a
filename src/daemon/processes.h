/* The table of processes that use the devices. */
#pragma once

#include "daemon/call.h"
#include "daemon/state_file.h"
#include "nldev/nldev.h"

/* What a process has given this daemon. */
struct process_files {
	struct process_file *mapping; /* NULL until it attaches */
	int file_fd, wake_fd;
};

struct processes {
	const struct state_file *file;
	struct nldev *nldev;
	int lease;
	bool wake_due;
	uint64_t next_wake; /* the earliest time for it */
	struct process_files slots[MAX_PROCESSES];
};

void processes_init(struct processes *processes, const struct state_file *file, struct nldev *nldev,
		    int lease);
/* Serves CONTROL_ATTACH, and sets the call's process. `pid` is 0 if we cannot see it. */
int processes_attach(struct processes *processes, struct call *call, pid_t pid);
/* Closes its files but keeps its slot, so that it can attach again. */
void processes_make_orphan(struct processes *processes, uint32_t slot);
void processes_remove(struct processes *processes, uint32_t slot);
/* Makes every process look at the state and at its inboxes. Never blocks. */
void processes_wake_all(const struct processes *processes);
/* Has processes_run() wake them all, once for several calls. */
void processes_wake_soon(struct processes *processes);
/* Does what is due, and returns when more will be. */
uint64_t processes_run(struct processes *processes, uint64_t now);

/* An orphan attached to an earlier daemon, and has not yet attached to this one. */
bool processes_is_orphan(const struct processes *processes, uint32_t slot);
bool processes_is_alive(const struct processes *processes, uint32_t slot);

static inline const struct process_files *processes_files(const struct processes *processes,
							  uint32_t slot)
{
	return &processes->slots[slot];
}
