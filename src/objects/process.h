/* This process's use of the devices: its attachment, its lanes and its table of objects. */
#pragma once

#include "base/list.h"
#include "progress/engine.h"

struct process {
	struct client client;
	struct engine engine;

	/* For creating, changing and destroying objects. Posting and polling never take it. */
	pthread_mutex_t lock CACHE_ALIGNED;
	pthread_mutex_t contexts_lock; /* the next list changes under both, so either will do */
	struct list contexts;
	struct object **objects; /* by handle */
	uint32_t *free_handles, free_handle_count;
	uint32_t *free_keys, free_key_count, keys_used;
	uint64_t locked;     /* bytes; see memlock.h */
	bool grants_exactly; /* for the checker: queues are said to be no larger than was asked */
	const struct onlooker *onlooker; /* the checker, or NULL; see object.h */
	struct list xrc_domains;	 /* that have a file */
	uint32_t last_srq_index;
	bool is_beyond_rxe;	/* it has used a verb that only adapters have */
	uint32_t last_fault_id; /* the newest rule that has been offered the existing QPs */
	void (*follow_rules)(struct process *process); /* after new ones, under `lock`; or NULL */
};

/* NULL until attached, and again in a forked child. */
extern struct process *current_process __attribute__((visibility("hidden")));

/* Attaches on first use. */
int process_get(struct process **process);
/* Sends what the process still owes its peers. For when it exits. */
void process_flush(void);
/* Our thread must not keep the process alive after the program's last one. */
void process_main_thread_leaves(void);
