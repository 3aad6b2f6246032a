/* Unusual ways for a program to end, none of which may hang it or fail its peer. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "children.h"

#define CHECK_ARGUMENTS "sh", "-c", "test \"$1\" = 'a b' -a $# = 1", "sh", "a b"
#define WAYS_TO_LEAVE 11

static void leave(int way)
{
	char *argv[] = { CHECK_ARGUMENTS, NULL }, *envp[] = { "MARK=1", NULL };

	switch (way) {
	case 0:
		exit(0);
	case 1:
		_exit(0);
	case 2:
		quick_exit(0);
	case 3:
		execl("/bin/sh", CHECK_ARGUMENTS, NULL);
		break;
	case 4:
		execlp("sh", CHECK_ARGUMENTS, NULL);
		break;
	case 5:
		execle("/bin/sh", "sh", "-c", "test $MARK = 1", NULL, envp);
		break;
	case 6:
		execv("/bin/sh", argv);
		break;
	case 7:
		execvp("sh", argv);
		break;
	case 8:
		execvpe("sh", argv, envp);
		break;
	case 9:
		execve("/bin/sh", argv, envp);
		break;
	default:
		fexecve(open("/bin/sh", O_RDONLY), argv, envp);
	}
	FAIL("way %d did not leave", way);
}

static struct endpoint *connect_through(int socket)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), endpoint_defaults(IBV_QPT_RC));
	struct endpoint_address address = endpoint_address(endpoint);

	CHECK_EQ(write(socket, &address, sizeof(address)), sizeof(address));
	CHECK_EQ(read(socket, &address, sizeof(address)), sizeof(address));
	endpoint_connect(endpoint, address);
	return endpoint;
}

static void receive_and_leave(int socket, int way)
{
	struct endpoint *endpoint;
	struct ibv_wc wc;

	alarm(PATIENCE_SECONDS);
	forget_adapter();
	endpoint = connect_through(socket);
	CHECK_OK(work_receive(endpoint, 1, NULL, 0));
	CHECK_EQ(ibv_poll_cq(endpoint->recv_cq, 1, &wc), 0);
	CHECK_EQ(write(socket, "", 1), 1);
	while (!ibv_poll_cq(endpoint->recv_cq, 1, &wc))
		;
	leave(way);
}

CASE(message_is_acknowledged_however_its_receiver_leaves)
{
	for (int way = 0; way < WAYS_TO_LEAVE; way++) {
		struct endpoint *endpoint;
		struct ibv_send_wr wr;
		int ends[2];
		pid_t child;
		char ready;

		check_context("way %d", way);
		CHECK_OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
		child = fork();
		if (!child)
			receive_and_leave(ends[1], way);
		endpoint = connect_through(ends[0]);
		wr = work_request(endpoint, IBV_WR_SEND, NULL);
		CHECK_EQ(read(ends[0], &ready, 1), 1);
		CHECK_OK(work_post(endpoint, &wr));
		SUCCESS(endpoint->send_cq);
		CHECK_OK(wait_status(child));
	}
}

static void *exchange_after_main(void *main_thread)
{
	CHECK_OK(pthread_join((pthread_t)main_thread, NULL));
	rig_on_new_context();
	return NULL;
}

static void leave_main_thread(__attribute__((unused)) struct rig *rig)
{
	pthread_t worker;

	rig_on_new_context();
	CHECK_OK(pthread_create(&worker, NULL, exchange_after_main, (void *)pthread_self()));
	pthread_exit(NULL);
}

CASE(process_ends_with_its_last_thread)
{
	CHECK_OK(run_in_child(leave_main_thread, NULL));
}

static struct rig busy;

static void clean_up_and_exit(__attribute__((unused)) int number)
{
	/* Programs do this, though it is not safe in a handler. */
	int error = ibv_destroy_qp(busy.b->qp);

	ibv_close_device(the_context());
	_exit(error && error != EDEADLK);
}

static void work_until_interrupted(__attribute__((unused)) struct rig *rig)
{
	struct sigaction action = { .sa_handler = clean_up_and_exit };

	busy = rig_on_new_context();
	CHECK_OK(sigaction(SIGPROF, &action, NULL));
	CHECK_OK(setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL));
	for (;;) {
		rig_post(&busy, IBV_WR_RDMA_WRITE, 1, RIG_BYTES);
		SUCCESS(busy.a->send_cq);
	}
}

CASE(cleaning_up_in_a_signal_handler_does_not_hang)
{
	for (int i = 0; i < 10; i++)
		CHECK_OK(run_in_child(work_until_interrupted, NULL));
}
