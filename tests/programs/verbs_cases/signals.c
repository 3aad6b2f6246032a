/* Signals that arrive while a program blocks or works. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "events.h"
#include "rig.h"

/* Signals the thread that starts it, over and over. */
struct pest {
	pthread_t thread, victim;
	atomic_bool stop;
	/* If set, this ends the victim's wait once it has taken some signals. */
	void (*release)(struct rig *rig);
	struct rig *rig;
};

static atomic_int signals_taken;

static void count_signal(__attribute__((unused)) int number)
{
	signals_taken++;
}

static void handle_usr1(int flags)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	CHECK_OK(sigaction(SIGUSR1, &action, NULL));
}

static void *pester(void *argument)
{
	struct pest *pest = argument;

	while (!pest->stop) {
		CHECK_OK(pthread_kill(pest->victim, SIGUSR1));
		usleep(200);
		if (pest->release && signals_taken >= 50) {
			pest->release(pest->rig);
			break;
		}
	}
	return NULL;
}

static void pest_start(struct pest *pest, int flags)
{
	signals_taken = 0;
	handle_usr1(flags);
	pest->victim = pthread_self();
	CHECK_OK(pthread_create(&pest->thread, NULL, pester, pest));
}

static void pest_stop(struct pest *pest)
{
	pest->stop = true;
	CHECK_OK(pthread_join(pest->thread, NULL));
}

CASE(signal_interrupts_a_wait_for_events)
{
	struct ibv_cq *cq = channel_cq(), *source;
	struct ibv_async_event event;
	struct pest pest = { 0 };
	void *context;

	pest_start(&pest, 0);
	CHECK_FAILS(ibv_get_cq_event(cq->channel, &source, &context), -1, EINTR);
	CHECK_FAILS(ibv_get_async_event(the_context(), &event), -1, EINTR);
	pest_stop(&pest);
}

CASE(sa_restart_resumes_a_wait_on_a_channel)
{
	struct ibv_cq *cq = channel_cq(), *source;
	struct rig rig = rig_receiving_on(cq);
	struct pest pest = { .release = rig_exchange, .rig = &rig };
	void *context;

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	pest_start(&pest, SA_RESTART);
	CHECK_OK(ibv_get_cq_event(cq->channel, &source, &context));
	CHECK(source == cq);
	pest_stop(&pest);
}

static void fail_responder(struct rig *rig)
{
	endpoint_move(rig->b, IBV_QPS_ERR);
}

CASE(sa_restart_resumes_a_wait_for_async_events)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct ibv_async_event event;
	struct rig rig;
	struct pest pest = { .release = fail_responder, .rig = &rig };

	options.srq = plain_srq(4);
	rig = rig_with(options, options);
	pest_start(&pest, SA_RESTART);
	CHECK_OK(ibv_get_async_event(the_context(), &event));
	CHECK_EQ(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	pest_stop(&pest);
}

CASE(signals_fail_no_other_call)
{
	struct pest pest = { 0 };

	pest_start(&pest, 0);
	for (int i = 0; i < 50 || signals_taken < 50; i++) {
		struct rig rig = rig_of(IBV_QPT_RC);

		rig_exchange(&rig);
		rig_destroy(&rig);
	}
	pest_stop(&pest);
}

/* A helper thread that left it unblocked would take the signal away from the program. */
CASE(blocked_signal_stays_pending)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct timespec no_wait = { 0 };
	sigset_t set;

	rig_exchange(&rig);
	handle_usr1(0);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &set, NULL));
	CHECK_OK(kill(getpid(), SIGUSR1));
	CHECK(cq_stays_empty(rig.a->send_cq));
	CHECK_EQ(sigtimedwait(&set, NULL, &no_wait), SIGUSR1);
	CHECK_EQ(signals_taken, 0);
}
