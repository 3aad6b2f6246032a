#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include "common/rendezvous.h"
#include "habits.h"

#define CALLS (3 * DEPTH)
#define RECEIVE_ID 77
#define NOBODY "10.77.0.99"
#define NO_DEVICE "10.78.0.1" /* an address of this host, on another interface */

static void poll_send(struct side *side)
{
	if (!side->extended_cq) {
		SUCCESS(side->endpoint.send_cq);
		return;
	}
	WAIT_UNTIL(!ibv_start_poll(side->extended_cq, &(struct ibv_poll_cq_attr){ 0 }));
	CHECK_EQ(side->extended_cq->status, IBV_WC_SUCCESS);
	ibv_end_poll(side->extended_cq);
}

/* Each call has its answer, so the send queue never holds much that is unfinished. */
static void make_calls(struct side *side, int signal_every, bool polls)
{
	side_connect(side);
	ask_peer(side, REQUEST_ECHO, CALLS);
	for (int call = 1; call <= CALLS; call++) {
		bool signalled = call % signal_every == 0;
		int error;

		side_post_receive(side, RECEIVE_ID, 8);
		error = side_post_send(side, 8, signalled);
		if (error == ENOMEM && call == DEPTH + 1)
			caught("the send queue is full");
		CHECK_OK(error);
		SUCCESS(side->endpoint.recv_cq);
		if (signalled && polls)
			poll_send(side);
	}
}

static void never_signals(struct side *side)
{
	make_calls(side, side->corrected ? DEPTH : CALLS + 1, true);
}

static void never_polls(struct side *side)
{
	make_calls(side, 1, side->corrected);
}

/* Leaves a flushed receive in the CQ. */
static void flush_receive(struct side *side)
{
	struct ibv_cq *cq;
	void *context;

	side_connect(side);
	side_post_receive(side, RECEIVE_ID, 8);
	CHECK_OK(ibv_req_notify_cq(side->endpoint.recv_cq, 0));
	endpoint_move(&side->endpoint, IBV_QPS_ERR);
	CHECK_OK(ibv_get_cq_event(side->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
}

static void reclaim_buffer(struct side *side)
{
	struct ibv_wc wc;

	if (!ibv_poll_cq(side->endpoint.recv_cq, 1, &wc))
		caught("a buffer never came back");
	CHECK_EQ(wc.wr_id, RECEIVE_ID);
}

static void drains_after_destroy(struct side *side)
{
	flush_receive(side);
	if (side->corrected)
		reclaim_buffer(side);
	CHECK_OK(ibv_destroy_qp(side->endpoint.qp));
	if (!side->corrected)
		reclaim_buffer(side);
}

static void drains_after_reset(struct side *side)
{
	flush_receive(side);
	if (side->corrected)
		reclaim_buffer(side);
	endpoint_move(&side->endpoint, IBV_QPS_RESET);
	if (!side->corrected)
		reclaim_buffer(side);
}

static void trusts_failed_opcode(struct side *side)
{
	struct ibv_wc wc;

	flush_receive(side);
	wc = COMPLETION(side->endpoint.recv_cq, IBV_WC_WR_FLUSH_ERR);
	CHECK_EQ(wc.qp_num, side->endpoint.qp->qp_num);
	if (side->corrected ? wc.wr_id != RECEIVE_ID : !(wc.opcode & IBV_WC_RECV))
		caught("a receive passed for a send");
}

static void sleeps_after_arming(struct side *side)
{
	struct ibv_cq *cq = side->endpoint.recv_cq;
	struct ibv_wc wc;

	side_connect(side);
	side_post_receive(side, RECEIVE_ID, 8);
	CHECK_EQ(ibv_poll_cq(cq, 1, &wc), 0);
	ask_peer(side, REQUEST_SEND, 8);
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	if (side->corrected && ibv_poll_cq(cq, 1, &wc))
		return;
	if (!readable_within(side->channel->fd, 200))
		caught("it sleeps on a completion");
}

static struct sockaddr_in ipv4(const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	CHECK_EQ(inet_pton(AF_INET, text, &address.sin_addr), 1);
	return address;
}

static union ibv_gid chosen_peer(const struct side *side)
{
	union ibv_gid gid = side->endpoint.peer.gid;
	struct sockaddr_in nobody = ipv4(NOBODY);

	if (!side->corrected)
		memcpy(gid.raw + 12, &nobody.sin_addr, 4);
	return gid;
}

static void connects_to_nobody(struct side *side)
{
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(&side->endpoint, IBV_QPS_RTR, &attr), error;

	attr.ah_attr.grh.dgid = chosen_peer(side);
	error = ibv_modify_qp(side->endpoint.qp, &attr, mask);
	if (error == ETIMEDOUT)
		caught("RTR timed out");
	CHECK_OK(error);
}

static void addresses_nobody(struct side *side)
{
	struct ibv_ah_attr attr = adapter_route(side->adapter, chosen_peer(side));

	if (ibv_create_ah(side->adapter->pd, &attr))
		return;
	CHECK_EQ(errno, ETIMEDOUT);
	caught("ibv_create_ah timed out");
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	CHECK_OK(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	return id;
}

static void resolves_nobody(struct side *side)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	union ibv_gid gid = chosen_peer(side);

	memcpy(&address.sin_addr, gid.raw + 12, 4);
	if (!rdma_resolve_addr(new_id(), NULL, (struct sockaddr *)&address, 300))
		return;
	CHECK_EQ(errno, ETIMEDOUT);
	caught("rdma_resolve_addr timed out");
}

/* It tries each address of the host, and skips those that are of no use. */
static void expects_one_bind_error(struct side *side)
{
	struct sockaddr_in address = ipv4(NO_DEVICE);

	CHECK_EQ(rdma_bind_addr(new_id(), (struct sockaddr *)&address), -1);
	CHECK(errno == EADDRNOTAVAIL || errno == ENODEV);
	if (errno == ENODEV && !side->corrected)
		caught("rdma_bind_addr gave ENODEV");
}

/* A cache of regions, which makes room when the device has none. Needs a low max_mr. */
static void evicts_on_enomem(struct side *side)
{
	struct ibv_mr *newest = NULL, *mr;

	while ((mr = ibv_reg_mr(side->adapter->pd, side->mr->addr, 8, 0)))
		newest = mr;
	CHECK(errno == ENOMEM || errno == EINVAL);
	if (errno == EINVAL && !side->corrected)
		caught("ibv_reg_mr gave EINVAL");
	CHECK_OK(ibv_dereg_mr(NOT_NULL(newest)));
	NOT_NULL(ibv_reg_mr(side->adapter->pd, side->mr->addr, 8, 0));
}

static void assumes_mtu(struct side *side)
{
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(&side->endpoint, IBV_QPS_RTR, &attr), error;

	if (!side->corrected)
		attr.path_mtu = IBV_MTU_4096;
	error = ibv_modify_qp(side->endpoint.qp, &attr, mask);
	if (error == EINVAL)
		caught("RTR was refused");
	CHECK_OK(error);
}

static void registers_nothing(struct side *side)
{
	if (ibv_reg_mr(side->adapter->pd, side->mr->addr, side->corrected, 0))
		return;
	CHECK_EQ(errno, EINVAL);
	caught("ibv_reg_mr gave EINVAL");
}

/* Its QP has asked for no inline bytes. */
static void assumes_inline(struct side *side)
{
	struct ibv_sge sge = region_sge(side->mr, 0, 8);
	struct ibv_send_wr wr = work_request(&side->endpoint, IBV_WR_SEND, &sge);
	struct ibv_qp_init_attr granted;
	int error;

	side_connect(side);
	CHECK_OK(ibv_query_qp(side->endpoint.qp, &(struct ibv_qp_attr){ 0 }, IBV_QP_CAP, &granted));
	if (!side->corrected || granted.cap.max_inline_data >= sge.length)
		wr.send_flags |= IBV_SEND_INLINE;
	error = work_post(&side->endpoint, &wr);
	if (error == EINVAL)
		caught("an inline SEND was refused");
	CHECK_OK(error);
	SUCCESS(side->endpoint.send_cq);
}

/* It takes a local error to mean that the peer's counter is as it was. */
static void trusts_local_error(struct side *side)
{
	struct ibv_sge sge = region_sge(side->mr, 0, 8);
	struct ibv_send_wr wr = work_request(&side->endpoint, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);
	uint64_t expected = side->corrected;

	side_connect(side);
	work_aim(&wr, side->peer_address, side->peer_rkey);
	wr.wr.atomic.compare_add = 1;
	if (!side->corrected)
		CHECK_OK(ibv_dereg_mr(side->mr));
	CHECK_OK(work_post(&side->endpoint, &wr));
	COMPLETION(side->endpoint.send_cq, side->corrected ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR);
	if (ask_peer(side, REQUEST_WORD, 0) != expected)
		caught("the failed atomic took effect");
}

/* It counts on a completion for each datagram, if only a failed one. */
static void counts_datagrams(struct side *side)
{
	struct ibv_wc wc;

	side_connect(side);
	side_post_receive(side, RECEIVE_ID, GRH_BYTES + (side->corrected ? 200 : 100));
	ask_peer(side, REQUEST_SEND, 200);
	ask_peer(side, REQUEST_SEND, 50);
	WAIT_UNTIL(ibv_poll_cq(side->endpoint.recv_cq, 1, &wc));
	if (wc.status == IBV_WC_SUCCESS && wc.byte_len == GRH_BYTES + 50)
		caught("a datagram vanished");
	CHECK_EQ(wc.status, side->corrected ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR);
}

static void send_from_gid(struct side *side, int index)
{
	struct ibv_qp_attr attr;
	int mask;

	if (!side->corrected)
		side->adapter->gid_index = index;
	mask = endpoint_transition(&side->endpoint, IBV_QPS_RTR, &attr);
	if (ibv_modify_qp(side->endpoint.qp, &attr, mask))
		caught("that GID does not reach the peer");
	endpoint_move(&side->endpoint, IBV_QPS_RTS);
	rendezvous_barrier(side->fd);
	CHECK_OK(side_post_send(side, 8, true));
	SUCCESS(side->endpoint.send_cq);
}

static void assumes_gid_1(struct side *side)
{
	send_from_gid(side, 1);
}

static void assumes_gid_3(struct side *side)
{
	send_from_gid(side, 3);
}

#define ON_RC(function)                                \
	{                                              \
#function, IBV_QPT_RC, false, function \
	}

const struct program *program_find(const char *name)
{
	static const struct program programs[] = {
		ON_RC(never_signals),
		ON_RC(never_polls),
		{ "never_signals_extended", IBV_QPT_RC, true, never_signals },
		ON_RC(drains_after_destroy),
		ON_RC(drains_after_reset),
		ON_RC(trusts_failed_opcode),
		ON_RC(sleeps_after_arming),
		ON_RC(connects_to_nobody),
		ON_RC(addresses_nobody),
		ON_RC(resolves_nobody),
		ON_RC(expects_one_bind_error),
		ON_RC(evicts_on_enomem),
		ON_RC(assumes_mtu),
		ON_RC(registers_nothing),
		ON_RC(assumes_inline),
		ON_RC(trusts_local_error),
		{ "counts_datagrams", IBV_QPT_UD, false, counts_datagrams },
		ON_RC(assumes_gid_1),
		ON_RC(assumes_gid_3),
	};

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		if (!strcmp(programs[i].name, name))
			return &programs[i];
	FAIL("there is no program %s", name);
}
