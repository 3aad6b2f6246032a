#include "check/checker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fd.h"
#include "check/acknowledgements.h"
#include "check/completions.h"
#include "check/data_path.h"
#include "check/leaks.h"
#include "check/pairs.h"
#include "check/portability.h"
#include "check/regions.h"
#include "check/report.h"
#include "check/wakeups.h"
#include "objects/xrc.h"
#include "progress/multicast.h"

#define PAIRED_ATTRIBUTES                                                            \
	(IBV_QP_PATH_MTU | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | \
	 IBV_QP_MAX_DEST_RD_ATOMIC)

uint32_t checks_in_force;
/* A forked child attaches anew, and so starts afresh. */
static struct process *checked_process;
static pid_t checked_pid;

static void check_symptoms(void)
{
	list_for_each(watch, &watched_qps, struct qp_watch, node) {
		if (!qp_disagreement(qp_transport(watch->qp)) || !lock_try(&watch->lock))
			continue;
		pairs_check_symptoms(watch);
		lock_release(&watch->lock);
	}
}

/* Our thread calls this, so that a program that hangs is found out too. It must never wait. */
static void run_watchdog(struct engine *engine, uint64_t now)
{
	struct process *process = container_of(engine, struct process, engine);

	acknowledgements_check(now);
	if (pthread_mutex_trylock(&process->lock))
		return;
	wakeups_check_sleepers(process, now);
	check_symptoms();
	pthread_mutex_unlock(&process->lock);
}

static void before_destruction(struct object *object);

static const struct onlooker onlooker = { checker_note_new_objects, portability_check_verb,
					  before_destruction };

static uint32_t start(struct process *process, const char *setting)
{
	uint32_t checks;
	uint64_t run;

	/* NOLINTNEXTLINE(cert-err34-c): whatever the numbers are, they will do */
	if (sscanf(setting, "%" SCNx32 ":%" SCNx64, &checks, &run) != 2) {
		log_error(
			"UROCE_CHECK is not as `uroce run --check` sets it, so nothing is checked");
		return 0;
	}
	if (watches_init() || regions_init()) {
		log_error("out of address space, so nothing is checked; raise `ulimit -v`");
		return 0;
	}
	if (checks & CHECK_BIT(CHECK_STALE_REGION))
		regions_follow_mappings();
	reports_init(run);
	acknowledgements_init();
	portability_init();
	layer_add(&checker_layer);
	process->grants_exactly = true;
	process->onlooker = &onlooker;
	checked_pid = getpid();
	store_release(&process->engine.watchdog, run_watchdog);
	eventfd_signal(process->client.wake_fd);
	return checks;
}

void checker_start(struct process *process)
{
	const char *setting = getenv("UROCE_CHECK");

	if (!setting && !checker_is_on())
		return;
	pthread_mutex_lock(&process->lock);
	if (checked_process != process) {
		checked_process = process;
		store_release(&checks_in_force, setting ? start(process, setting) : 0);
	}
	pthread_mutex_unlock(&process->lock);
}

/* A program may exit from a signal handler, or while another thread is inside a verb. */
void checker_finish(void)
{
	struct process *process = load_acquire(&current_process);
	struct timespec deadline = timespec_from(clock_read(CLOCK_REALTIME) + SECOND);

	if (!process || checked_pid != getpid() || thread_holds_locks() ||
	    pthread_mutex_timedlock(&process->lock, &deadline))
		return;
	check_symptoms();
	wakeups_check_sleepers(process, NEVER);
	list_for_each(context, &process->contexts, struct context, object.node)
		leaks_check(context, "the program ended");
	pthread_mutex_unlock(&process->lock);
}

void checker_note_new_objects(struct context *context)
{
	for (struct list *node = context->objects.prev; node != &context->objects;
	     node = node->prev) {
		struct object *object = container_of(node, struct object, node);
		const struct stack *made;

		if (object->watch)
			break;
		made = stack_here();
		watch_begin(object, made);
		if (object->kind == OBJECT_MR)
			regions_note_new((struct key_object *)object);
		portability_check_object(object, made);
	}
}

/* Two QPs that are connected anew must disagree until both have been, so those wait for a send. */
void checker_note_modified(struct qp_object *qp, int mask)
{
	struct qp_watch *watch = watch_lock_qp(qp_object_number(qp));

	if (!watch)
		return;
	if (watch_qp_is_idle(watch))
		data_path_forget(watch);
	if (qp_transport(qp)->state == IBV_QPS_RESET) {
		watch->was_reset |= watch->connected != NULL;
		watch->blamed_pair = false;
		store_relaxed(&watch->has_sent, false);
	}
	if (mask & PAIRED_ATTRIBUTES) {
		watch->connected = stack_here();
		if (!watch->was_reset && !watch->has_sent)
			pairs_compare(watch);
	}
	lock_release(&watch->lock);
	if (qp->srq && qp_transport(qp)->state == IBV_QPS_RTR)
		completions_check_shared_locked(qp->srq);
	portability_check_attributes(qp, mask);
}

static void end_watch_of_qp(struct qp_watch *watch)
{
	lock_take(&watch->lock);
	data_path_forget(watch);
	lock_release(&watch->lock);
	watch_end_qp(watch);
}

static void before_destruction(struct object *object)
{
	if (object->kind == OBJECT_MR)
		regions_check_deregistration((struct key_object *)object);
	else if (object->kind == OBJECT_AH)
		regions_check_address_handle(object);
	else if (object->kind == OBJECT_CQ)
		wakeups_forget((struct cq_object *)object);
	else if (object->kind == OBJECT_QP && object->watch->qp &&
		 !multicast_any_group(&((struct qp_object *)object)->qp))
		end_watch_of_qp(object->watch->qp);
}

int checker_destroy(struct object *object, struct events_reported *reported)
{
	static const char *const calls[] = { [OBJECT_QP] = "ibv_destroy_qp",
					     [OBJECT_CQ] = "ibv_destroy_cq",
					     [OBJECT_SRQ] = "ibv_destroy_srq",
					     [OBJECT_QP_HANDLE] = "ibv_destroy_qp" };
	const char *call = object->kind < ARRAY_SIZE(calls) ? calls[object->kind] : NULL;
	uint64_t element = object->kind == OBJECT_QP_HANDLE
				   ? ((struct qp_handle *)object)->listener.events.element
				   : object->async.element;
	int error;

	*reported = (struct events_reported){ 0 };
	if (object->watch && !object->users)
		before_destruction(object);
	error = object_destroy(object, reported);
	if (!error && call)
		acknowledgements_note_destruction(element, reported->async + reported->completion,
						  call);
	return error;
}

void checker_note_closing(struct context *context)
{
	pthread_mutex_lock(&context->process->lock);
	leaks_check(context, "its device was closed");
	list_for_each(object, &context->objects, struct object, node)
		if (object->watch && object->watch->qp && !is_xrc_target(object))
			end_watch_of_qp(object->watch->qp);
	pthread_mutex_unlock(&context->process->lock);
}

void checker_note_waiting(const struct event_queue *channel, int fd)
{
	wakeups_check_read(channel, fd);
}

void checker_note_event(uint64_t element)
{
	acknowledgements_note_event(element);
}

void checker_note_id_destroyed(uint64_t element, uint32_t events)
{
	acknowledgements_note_destruction(element, events, "rdma_destroy_id");
}
