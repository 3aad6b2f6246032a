#include "check/wakeups.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/task.h"
#include "check/report.h"

#define PATIENCE (300 * MILLISECOND)

static THREAD_LOCAL struct {
	uint32_t producer;
	bool event_is_due; /* the program will be woken whatever it does */
	uint32_t suspect;  /* the handle of a CQ whose backlog this thread has yet to poll, or 0 */
} this_thread;

/* Armings with a backlog that is not known to be polled; they save the watchdog a search. */
static uint32_t open_armings;

void wakeups_before_arming(struct cq_object *cq)
{
	this_thread.producer = ring_producer(&cq_queue(cq)->ring);
	/* A completion disarms the queue, then the CQ, and then posts the event. */
	this_thread.event_is_due = !cq_is_armed(cq_queue(cq)) && load_acquire(&cq->cq.armed);
	this_thread.event_is_due |= load_acquire(&cq->cq.event.pending) != 0;
}

static uint32_t backlog_of(struct cq_object *cq, uint32_t end)
{
	uint32_t backlog = end - ring_consumer(&cq_queue(cq)->ring);

	return backlog <= INT32_MAX ? backlog : 0;
}

static void close_arming(struct arming *arming)
{
	if (exchange(&arming->thread, 0))
		fetch_add(&open_armings, -1);
}

void wakeups_after_arming(struct cq_object *cq, bool solicited_only)
{
	struct arming *arming = cq->object.watch ? &cq->object.watch->arming : NULL;
	uint32_t producer = ring_producer(&cq_queue(cq)->ring);
	bool silent = cq_is_armed(cq_queue(cq));
	uint32_t end = silent ? producer : this_thread.producer;

	if (!arming || !check_is_on(CHECK_LOST_WAKEUP))
		return;
	close_arming(arming);
	/* A program that is meant for an adapter which announces a backlog may rely on that. */
	if (!cq->cq.channel || solicited_only || this_thread.event_is_due || !backlog_of(cq, end) ||
	    (!silent && cq->object.context->device->adapter.name[0]))
		return;
	store_relaxed(&arming->backlog_end, end);
	store_relaxed(&arming->time, clock_now());
	store_relaxed(&arming->stack, stack_here());
	if (!exchange(&arming->thread, gettid()))
		fetch_add(&open_armings, 1);
	this_thread.suspect = cq->object.handle;
}

void wakeups_after_poll(struct cq_object *cq)
{
	struct arming *arming = cq->object.watch ? &cq->object.watch->arming : NULL;

	if (!arming || !load_acquire(&arming->thread) ||
	    backlog_of(cq, load_relaxed(&arming->backlog_end)))
		return;
	close_arming(arming);
	if (this_thread.suspect == cq->object.handle)
		this_thread.suspect = 0;
}

static void report(struct cq_object *cq, const struct stack *sleeping)
{
	struct arming *arming = &cq->object.watch->arming;
	uint32_t backlog = backlog_of(cq, load_relaxed(&arming->backlog_end));

	if (backlog)
		check_report(
			CHECK_LOST_WAKEUP, &cq->object,
			BLAME({ "waits", sleeping }, { "armed", load_relaxed(&arming->stack) }),
			"A thread waits for an event of a CQ that has held %u completion%s since before the thread armed it.",
			backlog, backlog == 1 ? "" : "s");
	close_arming(arming);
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
	if (cq && cq->object.kind == OBJECT_CQ && cq->cq.channel == channel && cq->object.watch &&
	    load_acquire(&cq->object.watch->arming.thread) == gettid())
		report(cq, stack_here());
	pthread_mutex_unlock(&process->lock);
	this_thread.suspect = 0;
}

static void check_sleeper(struct cq_object *cq, uint64_t now)
{
	struct arming *arming = &cq->object.watch->arming;
	pid_t thread = load_acquire(&arming->thread);

	if (thread && now > load_relaxed(&arming->time) + PATIENCE && cq_is_armed(cq_queue(cq)) &&
	    task_wait(thread).kind == WAITS_FOR_DESCRIPTORS)
		report(cq, NULL);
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

void wakeups_forget(struct cq_object *cq)
{
	close_arming(&cq->object.watch->arming);
}
