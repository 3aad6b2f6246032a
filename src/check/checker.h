/*
 * The checker, as uapi/ sees it: it reports misuse of the verbs even where that happened to work.
 * `uroce run --check` turns it on through UROCE_CHECK. docs/checker.md describes the checks.
 */
#pragma once

#include "objects/destroy.h"
#include "objects/qp.h"

/* A bit for each enum check; 0 while the checker is off. Call nothing below unless it is on. */
extern uint32_t checks_in_force __attribute__((visibility("hidden")));

static inline bool checker_is_on(void)
{
	return unlikely(load_relaxed(&checks_in_force));
}

/* Reads the environment. For each opening of a device or of rdma_cm; it may always be called. */
void checker_start(struct process *process);
/* Once the program's own exit handlers and destructors have run. */
void checker_finish(void);

/* These need process.lock. The first finds the objects that a command has just made. */
void checker_note_new_objects(struct context *context);
void checker_note_modified(struct qp_object *qp, int mask);
/* In place of object_destroy(). */
int checker_destroy(struct object *object, struct events_reported *reported);

/* Before the context goes, with all its objects. */
void checker_note_closing(struct context *context);
/* The program is about to read a completion channel by this descriptor. */
void checker_note_waiting(const struct event_queue *channel, int fd);
/* `element` is the library's own pointer: to a CQ, a QP, an SRQ or an rdma_cm identifier. */
void checker_note_event(uint64_t element);
void checker_note_id_destroyed(uint64_t element, uint32_t events);
