/* fork, exec and exit. Whatever a child does, its parent's QPs go on. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "children.h"
#include "events.h"

/* The child runs while a SEND of the parent's waits for its receive. */
static void check_undisturbed_by(void (*child)(struct rig *rig))
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_exchange(&rig);
	rig_post(&rig, IBV_WR_SEND, 1, SMALL);
	CHECK_OK(run_in_child(child, &rig));
	CHECK(cq_stays_empty(rig.a->send_cq) && cq_stays_empty(rig.b->recv_cq));
	rig_receive(&rig, 2, SMALL);
	CHECK_EQ(SUCCESS(rig.a->send_cq).wr_id, 1);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 2);
	rig_exchange(&rig);
	rig_check_write(&rig, address_of(rig.remote), rig.remote->rkey, rig.remote->addr);
	CHECK(stays_quiet(the_context()->async_fd));
	rig_destroy(&rig);
}

#define CHILD_CASE(title)                               \
	static void child_of_##title(struct rig *rig);  \
	CASE(title)                                     \
	{                                               \
		check_undisturbed_by(child_of_##title); \
	}                                               \
	static void child_of_##title(__attribute__((unused)) struct rig *rig)

CHILD_CASE(child_exits_at_once)
{
	exit(0);
}

CHILD_CASE(child_closes_the_inherited_context)
{
	ibv_close_device(the_context());
}

/* These calls may fail in a child; what matters is that the parent sees none of them. */
CHILD_CASE(child_uses_the_inherited_qps)
{
	struct ibv_send_wr wr = work_request(rig->a, IBV_WR_RDMA_WRITE, NULL);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct ibv_wc wc;

	work_receive(rig->b, 3, NULL, 0);
	work_post(rig->a, &wr);
	ibv_poll_cq(rig->a->send_cq, 1, &wc);
	ibv_modify_qp(rig->b->qp, &attr, IBV_QP_STATE);
	ibv_destroy_qp(rig->a->qp);
	ibv_dereg_mr(rig->remote);
}

CHILD_CASE(child_opens_a_context_of_its_own)
{
	struct rig own = rig_on_new_context();

	CHECK(own.a->qp->qp_num != rig->a->qp->qp_num && own.a->qp->qp_num != rig->b->qp->qp_num);
}

CHILD_CASE(child_executes_a_verbs_program)
{
	rig_on_new_context();
	case_exec("srq_serves_its_qps_in_order");
}

CHILD_CASE(child_exits_with_traffic_in_flight)
{
	size_t length = 8 << 20;
	struct rig own = rig_on_new_context();

	own.local = region_create(the_pd(), length, ACCESS_ALL);
	own.remote = region_create(the_pd(), length, ACCESS_ALL);
	for (int i = 0; i < 32; i++)
		rig_post(&own, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, i, length);
	rig_post(&own, IBV_WR_SEND, 0, SMALL);
}

static void poll_inherited_cq(struct rig *rig)
{
	struct ibv_wc wc;

	ibv_poll_cq(rig->b->recv_cq, 1, &wc);
}

CASE(child_cannot_take_its_parents_completion)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_deliver(&rig, 1, 0);
	CHECK_OK(run_in_child(poll_inherited_cq, &rig));
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 1);
}

CASE(child_with_a_full_descriptor_table_cannot_either)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_deliver(&rig, 1, 0);
	CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 400, 400 }));
	while (dup(STDERR_FILENO) >= 0)
		;
	CHECK_OK(run_in_child(poll_inherited_cq, &rig));
	CHECK_EQ(SUCCESS(rig.b->recv_cq).wr_id, 1);
}

/* This goes around libibverbs, whose own locks a fork could catch. */
static void *open_device_file(__attribute__((unused)) void *unused)
{
	CHECK(open("/dev/infiniband/uverbs0", O_RDWR) >= 0);
	return NULL;
}

static void open_in_child(__attribute__((unused)) struct rig *rig)
{
	open_device_file(NULL);
	_exit(0);
}

static void fork_beside_first_open(struct rig *rig)
{
	pthread_t opener;

	CHECK_OK(pthread_create(&opener, NULL, open_device_file, NULL));
	usleep(getpid() % 10 * 30);
	CHECK_OK(run_in_child(open_in_child, rig));
	CHECK_OK(pthread_join(opener, NULL));
}

CASE(fork_may_interrupt_the_first_open)
{
	for (int i = 0; i < 20; i++)
		CHECK_OK(run_in_child(fork_beside_first_open, NULL));
}

/* The child shares its parent's memory, so the parent must not lose what it closes or resets. */
static pid_t vfork_and_close(int fd)
{
	pid_t child = vfork();

	if (child)
		return child;
	signal(SIGBUS, SIG_DFL);
	dup2(STDIN_FILENO, fd);
	close(fd);
	close_range(3, ~0u, 0);
	execl("/bin/true", "true", NULL);
	_exit(127);
}

CASE(vfork_child_closes_every_descriptor)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	signal(SIGBUS, SIG_IGN);
	CHECK_OK(wait_status(vfork_and_close(the_context()->cmd_fd)));
	CHECK(signal(SIGBUS, SIG_DFL) == SIG_IGN);
	rig_exchange(&rig);
	rig = rig_of(IBV_QPT_RC);
	rig_exchange(&rig);
}

CASE(system_runs_a_verbs_program)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	CHECK_OK(system("ibv_devinfo | grep -q PORT_ACTIVE"));
	rig_exchange(&rig);
	/* No child of ours is left for the program to stumble on. */
	CHECK_FAILS(waitpid(-1, NULL, WNOHANG), -1, ECHILD);
}

static void daemonise(__attribute__((unused)) struct rig *rig)
{
	rig_on_new_context();
	CHECK_OK(daemon(0, 1));
	alarm(PATIENCE_SECONDS + 10);
	closefrom(3);
	rig_on_new_context();
}

CASE(daemonised_program_opens_the_device_again)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	int status;

	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	CHECK_OK(run_in_child(daemonise, &rig));
	CHECK(wait(&status) > 0);
	CHECK_OK(status);
	rig_exchange(&rig);
}
