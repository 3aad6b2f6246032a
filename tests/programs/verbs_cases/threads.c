/* Many threads on one context, and threads that are cancelled inside a call. */
#include <pthread.h>

#include "children.h"
#include "events.h"

#define THREADS 8
#define ADDITIONS 500

static void run_threads(void *(*body)(void *), void *argument, void (*meanwhile)(void))
{
	pthread_t threads[THREADS];

	the_adapter();
	for (int i = 0; i < THREADS; i++)
		CHECK_OK(pthread_create(&threads[i], NULL, body, argument));
	if (meanwhile)
		meanwhile();
	for (int i = 0; i < THREADS; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}

static void *churn(__attribute__((unused)) void *argument)
{
	for (int i = 0; i < 20; i++) {
		struct rig rig = rig_of(IBV_QPT_RC + i % 3);

		for (int j = 0; j < 5; j++)
			rig_exchange(&rig);
		rig_destroy(&rig);
	}
	return NULL;
}

CASE(threads_create_use_and_destroy_qps)
{
	run_threads(churn, NULL, NULL);
}

static void use_own_context(__attribute__((unused)) struct rig *rig)
{
	rig_on_new_context();
}

static void fork_repeatedly(void)
{
	for (int i = 0; i < 5; i++)
		CHECK_OK(run_in_child(use_own_context, NULL));
}

/* A lock that another thread holds at the fork would stay held in the child. */
CASE(fork_while_other_threads_work)
{
	run_threads(churn, NULL, fork_repeatedly);
}

static void *add(void *argument)
{
	struct rig *rig = argument;

	for (int i = 0; i < ADDITIONS; i++) {
		rig_post_at(rig, IBV_WR_ATOMIC_FETCH_AND_ADD, region_sge(rig->local, 0, 8),
			    address_of(rig->remote), rig->remote->rkey);
		SUCCESS(rig->a->send_cq);
	}
	return NULL;
}

CASE(threads_share_one_qp_and_cq)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	run_threads(add, &rig, NULL);
	CHECK(cq_stays_empty(rig.a->send_cq));
	CHECK_EQ(*(uint64_t *)rig.remote->addr, THREADS * ADDITIONS);
}

/* Lets the thread run for as long as it takes to see that the idle CQ stays empty. */
static void start_and_cancel(void *(*body)(void *), void *argument, struct ibv_cq *idle)
{
	pthread_t thread;
	void *result;

	CHECK_OK(pthread_create(&thread, NULL, body, argument));
	CHECK(cq_stays_empty(idle));
	CHECK_OK(pthread_cancel(thread));
	CHECK_OK(pthread_join(thread, &result));
	CHECK(result == PTHREAD_CANCELED);
}

static void *wait_on_channel(void *channel)
{
	struct ibv_cq *source;
	void *context;

	ibv_get_cq_event(channel, &source, &context);
	return NULL;
}

static void *wait_for_async_event(void *context)
{
	struct ibv_async_event event;

	ibv_get_async_event(context, &event);
	return NULL;
}

CASE(blocked_threads_can_be_cancelled)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	start_and_cancel(wait_on_channel, cq->channel, cq);
	start_and_cancel(wait_for_async_event, the_context(), cq);
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_exchange(&rig);
	expect_cq_event(cq);
	rig_destroy(&rig);
	CHECK_OK(ibv_destroy_cq(cq));
}

static void *exchange_until_cancelled(void *rig)
{
	for (;;) {
		rig_exchange(rig);
		pthread_testcancel();
	}
	return NULL;
}

CASE(cancelling_a_busy_thread_leaves_no_lock_held)
{
	struct rig idle = rig_of(IBV_QPT_RC);

	for (int i = 0; i < 5; i++) {
		struct rig busy = rig_of(IBV_QPT_RC);

		start_and_cancel(exchange_until_cancelled, &busy, idle.b->recv_cq);
		rig_exchange(&idle);
		rig_destroy(&busy);
	}
}
