#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/rendezvous.h"
#include "habits.h"

#define CQ_ENTRIES 1024

struct order {
	uint64_t request, argument;
};

void caught(const char *symptom)
{
	printf("caught: %s\n", symptom);
	exit(CAUGHT);
}

int find_ipv4_gid(void)
{
	struct adapter *adapter = adapter_open(NULL, 0);
	union ibv_gid gid;
	int index = 0;

	for (;; index++) {
		CHECK_OK(ibv_query_gid(adapter->context, ADAPTER_PORT, index, &gid));
		if (IN6_IS_ADDR_V4MAPPED((struct in6_addr *)gid.raw))
			break;
	}
	adapter_close(adapter);
	return index;
}

static void create_cqs(struct side *side)
{
	struct ibv_context *context = side->adapter->context;
	struct endpoint *endpoint = &side->endpoint;
	struct ibv_cq_init_attr_ex attr = { .cqe = CQ_ENTRIES };

	side->channel = NOT_NULL(ibv_create_comp_channel(context));
	endpoint->recv_cq = NOT_NULL(ibv_create_cq(context, CQ_ENTRIES, NULL, side->channel, 0));
	if (endpoint->options.extended) {
		side->extended_cq = NOT_NULL(ibv_create_cq_ex(context, &attr));
		endpoint->send_cq = ibv_cq_ex_to_cq(side->extended_cq);
	} else {
		endpoint->send_cq = NOT_NULL(ibv_create_cq(context, CQ_ENTRIES, NULL, NULL, 0));
	}
}

/* endpoint_create() asks for more inline bytes than most adapters have. */
static void create_qp(struct side *side)
{
	struct endpoint *endpoint = &side->endpoint;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = endpoint->send_cq,
		.recv_cq = endpoint->recv_cq,
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = endpoint->options.type,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (endpoint->options.extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
		.pd = side->adapter->pd,
	};

	endpoint->qp = NOT_NULL(ibv_create_qp_ex(side->adapter->context, &attr));
}

void side_open(struct side *side, enum ibv_qp_type type, bool extended, int gid_index)
{
	struct endpoint *endpoint = &side->endpoint;
	struct {
		struct endpoint_address address;
		uint64_t buffer, rkey;
	} card;

	side->adapter = adapter_open(NULL, gid_index);
	side->mr = region_create(side->adapter->pd, BUFFER_BYTES,
				 IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE);
	*endpoint =
		(struct endpoint){ .adapter = side->adapter, .options = endpoint_defaults(type) };
	endpoint->options.extended = extended;
	endpoint->options.max_rd_atomic = endpoint->options.max_dest_rd_atomic = 1;
	create_cqs(side);
	create_qp(side);
	endpoint_move(endpoint, IBV_QPS_INIT);
	card.address = endpoint_address(endpoint);
	card.buffer = (uintptr_t)side->mr->addr;
	card.rkey = side->mr->rkey;
	rendezvous_swap(side->fd, &card, &card, sizeof(card));
	endpoint->peer = card.address;
	side->peer_address = card.buffer;
	side->peer_rkey = card.rkey;
}

void side_connect(struct side *side)
{
	endpoint_connect(&side->endpoint, side->endpoint.peer);
	rendezvous_barrier(side->fd);
}

void side_post_receive(struct side *side, uint64_t id, size_t length)
{
	struct ibv_sge sge = region_sge(side->mr, 0, length);

	CHECK_OK(work_receive(&side->endpoint, id, &sge, 1));
}

int side_post_send(struct side *side, size_t length, bool signalled)
{
	struct ibv_sge sge = region_sge(side->mr, BUFFER_BYTES - length, length);
	struct ibv_send_wr wr = work_request(&side->endpoint, IBV_WR_SEND, &sge);

	wr.send_flags = signalled ? IBV_SEND_SIGNALED : 0;
	return work_post(&side->endpoint, &wr);
}

uint64_t ask_peer(const struct side *side, enum request request, uint64_t argument)
{
	struct order order = { request, argument };
	uint64_t answer;

	CHECK_EQ(send(side->fd, &order, sizeof(order), 0), sizeof(order));
	CHECK_EQ(recv(side->fd, &answer, sizeof(answer), MSG_WAITALL), sizeof(answer));
	return answer;
}

static void send_and_wait(struct side *side, size_t length)
{
	CHECK_OK(side_post_send(side, length, true));
	SUCCESS(side->endpoint.send_cq);
}

/* It stops early if the program has gone. */
static void echo(struct side *side, uint64_t count)
{
	struct ibv_wc wc;

	while (count && !readable_within(side->fd, 0)) {
		if (ibv_poll_cq(side->endpoint.recv_cq, 1, &wc) != 1)
			continue;
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		side_post_receive(side, 0, 8);
		CHECK_OK(side_post_send(side, 8, true));
		WAIT_UNTIL(ibv_poll_cq(side->endpoint.send_cq, 1, &wc) ||
			   readable_within(side->fd, 0));
		count--;
	}
}

void serve(struct side *side)
{
	struct order order;
	char token = 0;

	endpoint_connect(&side->endpoint, side->endpoint.peer);
	side_post_receive(side, 0, 8);
	/* The barrier of side_connect(), at which a program that is caught may never arrive. */
	if (recv(side->fd, &token, 1, 0) != 1)
		return;
	CHECK_EQ(send(side->fd, &token, 1, 0), 1);
	while (recv(side->fd, &order, sizeof(order), MSG_WAITALL) == sizeof(order)) {
		uint64_t word;

		if (order.request == REQUEST_SEND)
			send_and_wait(side, order.argument);
		word = __atomic_load_n((uint64_t *)side->mr->addr, __ATOMIC_ACQUIRE);
		CHECK_EQ(send(side->fd, &word, sizeof(word), 0), sizeof(word));
		if (order.request == REQUEST_ECHO)
			echo(side, order.argument);
	}
}
