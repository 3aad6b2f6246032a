/*
 * A thread that arms a CQ and sleeps may have left the polling to another. So it is blamed only
 * when it polls the backlog itself, or when nobody has for a while.
 */
#include "check/wakeups.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/task.h"
#include "check/report.h"

#define PATIENCE (500 * MILLISECOND)

static THREAD_LOCAL struct {
	uint32_t producer;
	bool event_is_due; /* the program will be woken whatever it does */
	uint32_t suspect;  /* the handle of a CQ whose backlog this thread has yet to poll, or 0 */
} this_thread;

/* Armings with a backlog that is not known to be polled; they save the watchdog a search. */
static uint32_t open_armings;

static bool moderation_holds_event(struct cq_object *cq)
{
	return cq_deadline(cq_queue(cq)) != NEVER;
}

void wakeups_before_arming(struct cq_object *cq)
{
	this_thread.producer = ring_producer(&cq_queue(cq)->ring);
	this_thread.event_is_due = moderation_holds_event(cq);
	/* A completion disarms the queue, then the CQ, and then posts the event. */
	this_thread.event_is_due |= !cq_is_armed(cq_queue(cq)) && load_acquire(&cq->cq.armed);
	this_thread.event_is_due |= load_acquire(&cq->cq.event.pending) != 0;
}

static uint32_t backlog_of(struct cq_object *cq, uint32_t end)
{
	uint32_t backlog = end - ring_consumer(&cq_queue(cq)->ring);

	return backlog <= INT32_MAX ? backlog : 0;
}

static void close_arming(struct arming *arming)
{
	if (arming->thread)
		fetch_add(&open_armings, -1);
	store_relaxed(&arming->thread, 0);
	arming->slept = NULL;
}

/* Ends the arming, and returns it. */
static struct arming take_arming(struct watch *watch)
{
	struct arming arming;

	spin_lock(&watch->arming_lock);
	arming = watch->arming;
	close_arming(&watch->arming);
	spin_unlock(&watch->arming_lock);
	return arming;
}

static void report(struct cq_object *cq, const struct arming *arming)
{
	check_report(
		CHECK_LOST_WAKEUP, &cq->object,
		BLAME({ "waited", arming->slept }, { "armed", arming->stack }),
		"A thread armed a CQ that held completions, and then waited for an event without polling them.");
}

static bool is_suspicious(struct cq_object *cq, bool silent, uint32_t end)
{
	const void *poller = load_relaxed(&cq->object.watch->poller);

	/* A program that is meant for an adapter which announces a backlog may rely on that. */
	return cq->cq.channel && !this_thread.event_is_due && backlog_of(cq, end) &&
	       (!poller || poller == &this_thread) &&
	       (silent || adapter_is_own(&cq->object.context->device->adapter));
}

void wakeups_after_arming(struct cq_object *cq, bool solicited_only)
{
	struct watch *watch = cq->object.watch;
	uint32_t producer = ring_producer(&cq_queue(cq)->ring);
	bool silent = !moderation_holds_event(cq) && cq_is_armed(cq_queue(cq));
	uint32_t end = silent ? producer : this_thread.producer;
	struct arming arming;

	if (!watch || !check_is_on(CHECK_LOST_WAKEUP) || solicited_only ||
	    !is_suspicious(cq, silent, end))
		return;
	arming = (struct arming){ end, gettid(), clock_now(), stack_here(), NULL };
	spin_lock(&watch->arming_lock);
	if (!watch->arming.slept) { /* else that sleep is yet to be judged */
		close_arming(&watch->arming);
		watch->arming = arming;
		fetch_add(&open_armings, 1);
		this_thread.suspect = cq->object.handle;
	}
	spin_unlock(&watch->arming_lock);
}

void wakeups_after_poll(struct cq_object *cq)
{
	struct watch *watch = cq->object.watch;
	struct arming arming;

	if (!watch)
		return;
	store_relaxed(&watch->poller, &this_thread);
	if (!load_relaxed(&watch->arming.thread))
		return;
	spin_lock(&watch->arming_lock);
	arming = watch->arming;
	if (arming.slept || !backlog_of(cq, arming.backlog_end))
		close_arming(&watch->arming);
	spin_unlock(&watch->arming_lock);
	if (arming.slept && arming.thread == gettid())
		report(cq, &arming);
	if (this_thread.suspect == cq->object.handle && !load_relaxed(&watch->arming.thread))
		this_thread.suspect = 0;
}

static void note_sleep(struct watch *watch, const struct stack *here)
{
	spin_lock(&watch->arming_lock);
	if (watch->arming.thread == gettid())
		watch->arming.slept = here;
	spin_unlock(&watch->arming_lock);
}

/* A read that cannot block may be draining old events before a poll. */
void wakeups_check_read(const struct event_queue *channel, int fd)
{
	struct process *process = load_acquire(&current_process);
	struct cq_object *cq;

	if (!this_thread.suspect || raw_syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK)
		return;
	pthread_mutex_lock(&process->lock);
	cq = (struct cq_object *)object_find(process, this_thread.suspect);
	if (cq && cq->object.kind == OBJECT_CQ && cq->cq.channel == channel && cq->object.watch)
		note_sleep(cq->object.watch, stack_here());
	pthread_mutex_unlock(&process->lock);
	this_thread.suspect = 0;
}

void wakeups_forget(struct cq_object *cq)
{
	struct arming arming = take_arming(cq->object.watch);

	if (arming.slept)
		report(cq, &arming);
}

static void check_sleeper(struct cq_object *cq, uint64_t now)
{
	struct watch *watch = cq->object.watch;
	struct arming arming;

	spin_lock(&watch->arming_lock);
	arming = watch->arming;
	spin_unlock(&watch->arming_lock);
	if (!arming.thread || now < arming.time + PATIENCE)
		return;
	if (arming.slept ||
	    (cq_is_armed(cq_queue(cq)) && task_wait(arming.thread).kind == WAITS_FOR_EVENTS)) {
		arming = take_arming(watch);
		if (arming.thread)
			report(cq, &arming);
	}
}

void wakeups_check_sleepers(struct process *process, uint64_t now)
{
	if (!load_relaxed(&open_armings))
		return;
	list_for_each(context, &process->contexts, struct context, object.node)
		list_for_each(object, &context->objects, struct object, node)
			if (object->kind == OBJECT_CQ && object->watch)
				check_sleeper((struct cq_object *)object, now);
}
