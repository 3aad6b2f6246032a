/* A process that stops or dies costs only the QPs that are connected to it. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stopping.h"
#include "writer.h"

/* By then an unused device has no timer left that would wake it anyway. */
#define FAST_ASLEEP_US 1600000
#define DATAGRAM_BYTES 1024

/* READs whenever it is told to. Its getppid() shows a tracer that the post has returned. */
ROLE(reader)
{
	struct connection connection =
		connection_open(fd, endpoint_defaults(IBV_QPT_RC), new_region(PAGE));

	for (;;) {
		hear(fd);
		syscall(SYS_getppid);
		connection_post(&connection, IBV_WR_RDMA_READ, 0, PAGE);
		syscall(SYS_getppid);
		SUCCESS(connection.endpoint->send_cq);
		say(fd, 0);
	}
}

static void check_served(struct peer reader)
{
	bound_begin("a healthy client's READ");
	say(reader.fd, 0);
	hear(reader.fd);
	bound_end();
}

static struct peer start_reader(struct ibv_cq *cq, struct ibv_mr *mr)
{
	struct peer reader = peer_start("reader");

	connection_open(reader.fd, options_on(IBV_QPT_RC, cq), mr);
	check_served(reader);
	return reader;
}

static void use_other_objects(struct target *target)
{
	struct connection other;

	bound_begin("a verb on an object that the stopped writer does not use");
	other = connection_to_itself(options_on(IBV_QPT_RC, target->cq));
	connection_perform(&other, IBV_WR_RDMA_WRITE, PAGE);
	region_destroy(other.mr);
	endpoint_move(other.endpoint, IBV_QPS_ERR);
	endpoint_destroy(other.endpoint);
	bound_end();
}

/* Settings: moment=before_copy|after_copy. The writer loses nothing by its stop either. */
SCENARIO(stopped_writer)
{
	struct target target = target_create();
	struct peer reader = start_reader(target.cq, target.mr);

	target_connect(&target);
	target_invite(&target, target.mr->rkey);
	for (int i = 0; i < 3; i++) {
		target_hold_writer(&target);
		if (setting_is("moment", "after_copy"))
			trace_finish_call(target.writer.pid);
		use_other_objects(&target);
		check_served(reader);
		trace_end(target.writer.pid);
	}
	target_finish(&target);
}

/* Settings: fate=killed|stopped. A post's first system call wakes a sleeping server. */
SCENARIO(sender_lost_before_its_wake_up)
{
	struct ibv_cq *cq = new_cq(8);
	struct ibv_mr *mr = new_region(PAGE);
	struct peer victim = start_reader(cq, mr), healthy = start_reader(cq, mr);

	usleep(FAST_ASLEEP_US);
	trace_begin(victim.pid);
	say(victim.fd, 0);
	while (trace_next_call(victim.pid) != SYS_getppid)
		;
	if (trace_next_call(victim.pid) == SYS_getppid)
		FAIL("the post made no system call, so the server was not asleep");
	if (setting_is("fate", "killed"))
		trace_kill(victim.pid);
	usleep(100000);
	check_served(healthy);
}

ROLE(datagram_receiver)
{
	struct connection connection =
		connection_open(fd, endpoint_defaults(IBV_QPT_UD), new_region(PAGE));

	for (;;) {
		connection_receive(&connection, 0, PAGE);
		say(fd, 0);
		hear(fd);
		SUCCESS(connection.endpoint->recv_cq);
	}
}

static struct endpoint_address meet_receiver(struct peer receiver, struct ibv_mr *mr)
{
	struct connection connection =
		connection_open(receiver.fd, endpoint_defaults(IBV_QPT_UD), mr);

	hear(receiver.fd);
	return connection.endpoint->peer;
}

static void send_datagram(struct connection *sender, struct endpoint_address destination)
{
	sender->endpoint->peer = destination;
	connection_perform(sender, IBV_WR_SEND, DATAGRAM_BYTES);
}

/* The stopped one is sent four times what its ring or socket holds, all from one QP. */
SCENARIO(stopped_datagram_receiver)
{
	struct peer stopped = peer_start("datagram_receiver");
	struct peer healthy = peer_start("datagram_receiver");
	struct ibv_mr *mr = new_region(PAGE);
	struct connection sender = connection_open(healthy.fd, endpoint_defaults(IBV_QPT_UD), mr);
	struct endpoint_address to_healthy = sender.endpoint->peer;
	struct endpoint_address to_stopped = meet_receiver(stopped, mr);

	hear(healthy.fd);
	send_datagram(&sender, to_stopped);
	process_stop(stopped.pid);
	bound_begin("sending datagrams");
	for (int round = 0; round < 32; round++) {
		for (int i = 0; i < 64; i++)
			send_datagram(&sender, to_stopped);
		send_datagram(&sender, to_healthy);
		say(healthy.fd, 0);
		hear(healthy.fd);
	}
	bound_end();
	CHECK_OK(kill(stopped.pid, SIGKILL));
}
