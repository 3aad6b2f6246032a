/* Queues that are too full, and pairs that disagree. */
#include <pthread.h>

#include "rig.h"

#define DEPTH 16

static void use_short_queues(struct rig *rig)
{
	rig->options.depth = DEPTH;
}

static void never_signal(struct rig *rig)
{
	for (int i = 1; i <= DEPTH + 3; i++) {
		unsigned int flags = !rig->buggy && i % DEPTH == 0 ? IBV_SEND_SIGNALED : 0;

		post_small(rig, IBV_WR_RDMA_WRITE, flags); /* blame: never_signal */
		if (flags)
			SUCCESS(rig->endpoint->send_cq);
	}
}

static void never_poll(struct rig *rig)
{
	for (int i = 0; i <= DEPTH; i++) {
		if (i == DEPTH && !rig->buggy)
			SUCCESS(rig->endpoint->send_cq);
		post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED); /* blame: never_poll */
	}
	for (int i = 0; i < DEPTH; i++)
		SUCCESS(rig->endpoint->send_cq);
}

static struct ibv_cq *create_cq(struct rig *rig)
{
	int entries = rig->is_client && rig->buggy ? DEPTH - 1 : DEPTH;

	return NOT_NULL(ibv_create_cq(rig->adapter->context, entries, NULL, NULL, 0));
}

static void use_small_send_cq(struct rig *rig)
{
	rig->options.send_cq = create_cq(rig); /* blame: cq_sends */
}

static void use_small_receive_cq(struct rig *rig)
{
	rig->options.recv_cq = create_cq(rig); /* blame: cq_receives cq_shared */
}

static void use_srq(struct rig *rig)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };

	use_small_receive_cq(rig);
	rig->options.srq = NOT_NULL(ibv_create_srq(rig->adapter->pd, &attr));
}

static void fill_srq_first(struct rig *rig)
{
	struct ibv_recv_wr request = { 0 }, *bad;

	use_srq(rig);
	for (int i = 0; i < DEPTH; i++)
		CHECK_OK(ibv_post_srq_recv(rig->options.srq, &request, &bad)); /* blame: cq_first */
}

/* The peer has no receives yet, so none of these completes before the last is posted. */
static void fill_send_cq(struct rig *rig)
{
	for (int i = 0; i < DEPTH; i++)
		post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED); /* blame: cq_sends */
	rendezvous_barrier(rig->peer);
	for (int i = 0; i < DEPTH; i++) {
		SUCCESS(rig->endpoint->send_cq);
		rendezvous_barrier(rig->peer);
	}
}

static void receive_one_by_one(struct rig *rig)
{
	rendezvous_barrier(rig->peer);
	for (int i = 0; i < DEPTH; i++) {
		receive_one(rig);
		rendezvous_barrier(rig->peer);
	}
}

static void fill_receive_cq(struct rig *rig)
{
	for (int i = 0; i < DEPTH; i++)
		post_receive(rig); /* blame: cq_receives cq_shared */
	for (int i = 0; i < DEPTH && !rig->buggy; i++) {
		SUCCESS(rig->endpoint->recv_cq);
		post_receive(rig);
	}
}

static void send_many(struct rig *rig)
{
	for (int i = 0; i < DEPTH && !rig->buggy; i++) {
		post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
		SUCCESS(rig->endpoint->send_cq);
	}
}

static void lower_mtu(struct rig *rig)
{
	if (rig->is_client || !rig->buggy)
		rig->adapter->mtu = IBV_MTU_512;
}

static void mistake_psn(struct rig *rig)
{
	rig->options.timeout = 12;
	rig->options.retry_cnt = rig->buggy ? 2 : 7;
	rig->psn_error = !rig->is_client && rig->buggy ? 1000 : 0;
}

static void mistake_depth(struct rig *rig)
{
	if (rig->is_client)
		rig->options.max_dest_rd_atomic = 1;
	else if (!rig->buggy)
		rig->options.max_rd_atomic = 1;
}

/* Across the wire, only the packets give a disagreement away. */
static void read_several(struct rig *rig)
{
	struct ibv_sge sge = region_sge(rig->buffer, 0, 2048);
	struct ibv_send_wr reads[4];
	struct ibv_wc wc;

	for (size_t i = 0; i < ARRAY_SIZE(reads); i++) {
		reads[i] = work_request(rig->endpoint, IBV_WR_RDMA_READ, &sge);
		reads[i].next = i + 1 < ARRAY_SIZE(reads) ? &reads[i + 1] : NULL;
		work_aim(&reads[i], rig->remote.buffer, rig->remote.rkey);
	}
	CHECK_OK(work_post(rig->endpoint, reads));
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++) {
		WAIT_UNTIL(ibv_poll_cq(rig->endpoint->send_cq, 1, &wc) == 1);
		CHECK(rig->buggy || wc.status == IBV_WC_SUCCESS);
	}
}

static void write_several_packets(struct rig *rig)
{
	struct ibv_sge sge = region_sge(rig->buffer, 0, 2048);
	struct ibv_wc wc;

	post(rig, IBV_WR_RDMA_WRITE, &sge, IBV_SEND_SIGNALED);
	WAIT_UNTIL(ibv_poll_cq(rig->endpoint->send_cq, 1, &wc) == 1);
	CHECK(rig->buggy || wc.status == IBV_WC_SUCCESS);
}

static void do_nothing(struct rig *rig)
{
}

/* Between the two ends' resets, each disagrees with what the other was told before. */
static void connect_again(struct rig *rig)
{
	if (!rig->is_client)
		rendezvous_barrier(rig->peer);
	endpoint_move(rig->endpoint, IBV_QPS_RESET);
	rig->options.psn = rig->endpoint->options.psn = rig->remote.address.psn = 77;
	endpoint_connect(rig->endpoint, rig->remote.address);
	if (rig->is_client)
		rendezvous_barrier(rig->peer);
	rendezvous_barrier(rig->peer);
	write_several_packets(rig);
}

struct worker {
	struct rig *rig;
	struct endpoint style; /* one posts by ibv_post_send(), and the other by ibv_wr_start() */
	int *credits, *completed;
};

#define WORKER_REQUESTS 2000

static void *post_and_poll(void *argument)
{
	struct worker *worker = argument;
	struct ibv_sge sge = region_sge(worker->rig->buffer, 0, SMALL);
	struct ibv_send_wr request = work_request(&worker->style, IBV_WR_RDMA_WRITE, &sge);
	struct ibv_wc wc;

	work_aim(&request, worker->rig->remote.buffer, worker->rig->remote.rkey);
	request.wr_id = (uintptr_t)worker;
	for (int posted = 0;
	     __atomic_load_n(worker->completed, __ATOMIC_SEQ_CST) < 2 * WORKER_REQUESTS;) {
		int returned = ibv_poll_cq(worker->style.send_cq, 1, &wc);

		__atomic_add_fetch(worker->completed, returned, __ATOMIC_SEQ_CST);
		if (__atomic_sub_fetch(worker->credits, 1 - returned, __ATOMIC_SEQ_CST) >= 0 &&
		    posted < WORKER_REQUESTS) {
			CHECK_OK(work_post(&worker->style, &request));
			request.wr_id++;
			posted++;
		} else {
			__atomic_add_fetch(worker->credits, 1, __ATOMIC_SEQ_CST);
		}
	}
	return NULL;
}

static void use_both_styles(struct rig *rig)
{
	use_short_queues(rig);
	rig->options.extended = true;
}

static void share_between_threads(struct rig *rig)
{
	int credits = DEPTH, completed = 0;
	struct worker workers[] = { { rig, *rig->endpoint, &credits, &completed },
				    { rig, *rig->endpoint, &credits, &completed } };
	pthread_t thread;

	workers[0].style.options.extended = false;
	CHECK_OK(pthread_create(&thread, NULL, post_and_poll, &workers[0]));
	post_and_poll(&workers[1]);
	CHECK_OK(pthread_join(thread, NULL));
}

const struct misuse queue_cases[] = {
	{ "never_signal", use_short_queues, never_signal, NULL },
	{ "never_poll", use_short_queues, never_poll, NULL },
	{ "cq_sends", use_small_send_cq, fill_send_cq, receive_one_by_one },
	{ "cq_receives", use_small_receive_cq, fill_receive_cq, send_many },
	{ "cq_shared", use_srq, fill_receive_cq, send_many },
	{ "cq_first", fill_srq_first, do_nothing, NULL },
	{ "threads", use_both_styles, share_between_threads, NULL },
	{ "mtu_read", lower_mtu, read_several, NULL },
	{ "mtu_write", lower_mtu, do_nothing, write_several_packets },
	{ "psn", mistake_psn, write_several_packets, NULL },
	{ "depth", mistake_depth, do_nothing, read_several },
	{ "again", NULL, connect_again, connect_again },
	{ 0 },
};
