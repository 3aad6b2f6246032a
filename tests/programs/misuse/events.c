/* Sleeping at the wrong time, and forgetting to acknowledge. */
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "rig.h"

static void use_channel(struct rig *rig)
{
	struct ibv_context *context = rig->adapter->context;

	rig->channel = NOT_NULL(ibv_create_comp_channel(context));
	rig->options.recv_cq = NOT_NULL(ibv_create_cq(context, 8, NULL, rig->channel, 0));
}

static void take_event(struct rig *rig)
{
	struct ibv_cq *cq;
	void *context;

	CHECK_OK(ibv_get_cq_event(rig->channel, &cq, &context)); /* blame: sleep unacked_cq */
}

/* The sender has had its ACK by the second barrier, so the completion is in our CQ. */
static void receive_unseen(struct rig *rig)
{
	post_receive(rig);
	rendezvous_barrier(rig->peer);
	rendezvous_barrier(rig->peer);
}

static void send_between_barriers(struct rig *rig)
{
	rendezvous_barrier(rig->peer);
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
	rendezvous_barrier(rig->peer);
}

/* Returns whether a completion has been found, so that there is no need to sleep. */
static bool arm_with_backlog(struct rig *rig)
{
	struct ibv_wc wc;

	receive_unseen(rig);
	CHECK_OK(ibv_req_notify_cq(rig->options.recv_cq, 0)); /* blame: sleep sleep_in_poll */
	return !rig->buggy && ibv_poll_cq(rig->options.recv_cq, 1, &wc) == 1;
}

static void sleep_in_read(struct rig *rig)
{
	if (arm_with_backlog(rig))
		return;
	take_event(rig);
	ibv_ack_cq_events(rig->options.recv_cq, 1);
}

static void sleep_in_poll(struct rig *rig)
{
	bool found = arm_with_backlog(rig);

	readable_within(rig->channel->fd, found ? 700 : -1);
}

/* The event is there already, so the wait cannot last. */
static void arm_twice(struct rig *rig)
{
	CHECK_OK(ibv_req_notify_cq(rig->options.recv_cq, 0));
	receive_unseen(rig);
	CHECK(readable_within(rig->channel->fd, PATIENCE_SECONDS * 1000));
	CHECK_OK(ibv_req_notify_cq(rig->options.recv_cq, 0));
	take_event(rig);
	ibv_ack_cq_events(rig->options.recv_cq, 1);
}

static void *poll_once(void *cq)
{
	SUCCESS(cq);
	return NULL;
}

/* As an event thread does that leaves the polling to a worker. */
static void hand_over(struct rig *rig)
{
	pthread_t worker;

	receive_unseen(rig);
	CHECK_OK(ibv_req_notify_cq(rig->options.recv_cq, 0));
	take_event(rig);
	ibv_ack_cq_events(rig->options.recv_cq, 1);
	CHECK_OK(pthread_create(&worker, NULL, poll_once, rig->options.recv_cq));
	CHECK_OK(pthread_join(worker, NULL));
}

static void *acknowledge_later(void *cq)
{
	usleep(20000);
	ibv_ack_cq_events(cq, 1);
	return NULL;
}

/* Another thread may acknowledge while the destroy waits. */
static void forget_completion_event(struct rig *rig)
{
	struct ibv_cq *cq = rig->options.recv_cq;
	pthread_t thread;

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	receive_unseen(rig);
	take_event(rig);
	endpoint_destroy(rig->endpoint);
	if (!rig->buggy) {
		CHECK_OK(pthread_create(&thread, NULL, acknowledge_later, cq));
		CHECK_OK(pthread_detach(thread));
	}
	CHECK_OK(ibv_destroy_cq(cq)); /* blame: unacked_cq */
	rig->options.recv_cq = NULL;
	rig->endpoint = endpoint_create(rig->adapter, rig->options);
	usleep(700000);
}

static void forget_asynchronous_event(struct rig *rig)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct ibv_async_event event;

	CHECK_OK(
		ibv_modify_qp(rig->endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	CHECK_OK(ibv_get_async_event(rig->adapter->context, &event)); /* blame: unacked_qp */
	if (!rig->buggy)
		ibv_ack_async_event(&event);
	endpoint_destroy(rig->endpoint); /* blame: unacked_qp */
	rig->endpoint = endpoint_create(rig->adapter, rig->options);
}

static void forget_connection_event(struct rig *rig)
{
	struct rdma_event_channel *channel = NOT_NULL(rdma_create_event_channel());
	struct sockaddr_storage peer;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	CHECK_OK(getpeername(rig->peer, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }));
	CHECK_OK(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	CHECK_OK(rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer, 2000));
	CHECK_OK(rdma_get_cm_event(channel, &event)); /* blame: unacked_id */
	if (!rig->buggy)
		CHECK_OK(rdma_ack_cm_event(event));
	CHECK_OK(rdma_destroy_id(id)); /* blame: unacked_id */
	rdma_destroy_event_channel(channel);
}

const struct misuse event_cases[] = {
	{ "sleep", use_channel, sleep_in_read, send_between_barriers },
	{ "sleep_in_poll", use_channel, sleep_in_poll, send_between_barriers },
	{ "hand_over", use_channel, hand_over, send_between_barriers },
	{ "arm_twice", use_channel, arm_twice, send_between_barriers },
	{ "unacked_cq", use_channel, forget_completion_event, send_between_barriers },
	{ "unacked_qp", NULL, forget_asynchronous_event, NULL },
	{ "unacked_id", NULL, forget_connection_event, NULL },
	{ 0 },
};
