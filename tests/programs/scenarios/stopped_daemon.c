/*
 * Posting, polling, arming and waiting for events never wait for the daemon. What does need it
 * finishes when it continues. Settings: daemon=PID.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "connection.h"
#include "stopping.h"

#define MESSAGE_BYTES 64

enum work_id {
	LOOP_SEND,
	LOOP_RECEIVE,
	PEER_SEND,
	PEER_RECEIVE
};

/* All QPs share the CQ, and so whatever lock a waiting one might hold. */
static struct ibv_cq *cq;
static struct connection loop;
static unsigned int completed;

static bool take_completion(enum work_id id)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) == 1) {
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		completed |= 1u << wc.wr_id;
	}
	if (!(completed & 1u << id))
		return false;
	completed &= ~(1u << id);
	return true;
}

static void check_data_path(void)
{
	bound_begin("the data path");
	for (int i = 0; i < 10; i++) {
		CHECK_OK(ibv_req_notify_cq(cq, 0));
		connection_receive(&loop, LOOP_RECEIVE, PAGE);
		connection_post(&loop, IBV_WR_SEND, LOOP_SEND, 0);
		sleep_on(cq);
		WAIT_UNTIL(take_completion(LOOP_SEND));
		WAIT_UNTIL(take_completion(LOOP_RECEIVE));
		usleep(5000);
	}
	bound_end();
}

static void set_up(void)
{
	cq = new_channel_cq(64);
	loop = connection_to_itself(options_on(IBV_QPT_RC, cq));
	check_data_path();
}

static struct connection connect_patiently(int fd, struct ibv_cq *shared)
{
	struct endpoint_options options =
		options_on(setting_is("type", "ud") ? IBV_QPT_UD : IBV_QPT_RC, shared);
	struct connection connection;

	options.timeout = 18;
	connection = connection_open(fd, options, new_region(PAGE));
	connection_receive(&connection, PEER_RECEIVE, PAGE);
	rendezvous_barrier(fd);
	return connection;
}

/* Does one thing at each word: a SEND, or waiting for one. */
ROLE(correspondent)
{
	struct connection connection = connect_patiently(fd, NULL);

	for (;;) {
		if (hear(fd) == PEER_SEND)
			connection_perform(&connection, IBV_WR_SEND, MESSAGE_BYTES);
		else
			SUCCESS(connection.endpoint->recv_cq);
		say(fd, 0);
	}
}

/* Settings: type=rc|ud, message=first|reply|incoming. */
SCENARIO(new_peer_without_daemon)
{
	struct peer peer = peer_start("correspondent");
	bool incoming = setting_is("message", "incoming");
	struct connection connection;

	set_up();
	connection = connect_patiently(peer.fd, cq);
	if (setting_is("message", "reply")) {
		say(peer.fd, PEER_SEND);
		WAIT_UNTIL(take_completion(PEER_RECEIVE));
		hear(peer.fd);
	}
	process_stop(setting("daemon"));
	bound_begin("posting to a new peer");
	if (!incoming)
		connection_post(&connection, IBV_WR_SEND, PEER_SEND, MESSAGE_BYTES);
	say(peer.fd, incoming ? PEER_SEND : PEER_RECEIVE);
	check_data_path();
	process_continue(setting("daemon"));
	WAIT_UNTIL(take_completion(incoming ? PEER_RECEIVE : PEER_SEND));
	hear(peer.fd);
}

/* Needs the rule device-fatal,opcode=write. */
SCENARIO(fatal_rule_without_daemon)
{
	struct ibv_async_event event;
	struct ibv_wc wc;

	set_up();
	process_stop(setting("daemon"));
	bound_begin("the data path, as the rule fires,");
	connection_post(&loop, IBV_WR_RDMA_WRITE, LOOP_SEND, MESSAGE_BYTES);
	for (int i = 0; i < 10; i++) {
		CHECK_OK(ibv_req_notify_cq(cq, 0));
		CHECK(ibv_poll_cq(cq, 1, &wc) >= 0);
		usleep(5000);
	}
	process_continue(setting("daemon"));
	bound_begin("waiting for IBV_EVENT_DEVICE_FATAL");
	do {
		CHECK_OK(ibv_get_async_event(the_adapter()->context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
	bound_end();
}

static void *open_device(void *unused)
{
	adapter_close(adapter_open(NULL, 0));
	return NULL;
}

/* A QP on CQs of its own needs a new lane. */
static void *create_qp(void *unused)
{
	connection_to_itself(endpoint_defaults(IBV_QPT_RC));
	return NULL;
}

static void *attach_mcast(void *unused)
{
	union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };

	CHECK_OK(ibv_attach_mcast(connection_to_itself(options_on(IBV_QPT_UD, cq)).endpoint->qp,
				  &group, 0));
	return NULL;
}

static void *bind_address(void *channel)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct rdma_cm_id *id;

	CHECK_OK(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	CHECK_OK(rdma_bind_addr(id, (struct sockaddr *)&address));
	return NULL;
}

/* Settings: call=NAME. */
SCENARIO(other_thread_waits_for_daemon)
{
	static const struct call {
		const char *name;
		void *(*run)(void *channel);
	} calls[] = { { "open_device", open_device },
		      { "create_qp", create_qp },
		      { "attach_mcast", attach_mcast },
		      { "bind_address", bind_address } };
	struct rdma_event_channel *channel = NOT_NULL(rdma_create_event_channel());
	const struct call *call = calls;
	pthread_t thread;

	while (!setting_is("call", call->name))
		CHECK(++call < calls + ARRAY_SIZE(calls));
	set_up();
	process_stop(setting("daemon"));
	CHECK_OK(pthread_create(&thread, NULL, call->run, channel));
	usleep(50000);
	check_data_path();
	process_continue(setting("daemon"));
	bound_begin(call->name);
	CHECK_OK(pthread_join(thread, NULL));
	check_data_path();
}
