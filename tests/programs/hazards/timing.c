/*
 * Bugs that only an adapter's timing brings out. Whichever side sees the damage prints "caught" and
 * what it saw.
 */
#include <stdio.h>
#include <string.h>

#include "hazards.h"

#define SIZE 3000
#define ROUNDS 4
#define FLAG sizeof(uint64_t)
#define EVENT_PATIENCE_MS 500

static const struct remote nowhere;

static void catch_if(bool damaged, const char *what)
{
	if (damaged)
		printf("caught: %s\n", what);
}

static bool is_filled(const void *bytes, size_t length, uint8_t filler)
{
	const volatile uint8_t *each = bytes;

	while (length--)
		if (*each++ != filler)
			return false;
	return true;
}

static struct ibv_mr *buffer(struct side *side, int more_access)
{
	return region_create(side->adapter->pd, SIZE + FLAG, ACCESS_ALL | more_access);
}

static struct ibv_sge fill(struct ibv_mr *mr, uint8_t filler)
{
	memset(mr->addr, filler, mr->length);
	return region_sge(mr, 0, SIZE);
}

static void watch(const void *byte, uint8_t value)
{
	WAIT_UNTIL(__atomic_load_n((const uint8_t *)byte, __ATOMIC_ACQUIRE) == value);
}

/* The client fills its buffer again before the SEND has completed. */
void run_reuse(struct side *side)
{
	struct ibv_mr *mr = buffer(side, 0);

	for (int round = 1; round <= ROUNDS; round++) {
		if (side->server)
			post_receive(side, fill(mr, 0));
		rendezvous_barrier(side->socket);
		if (!side->server)
			post(side, IBV_WR_SEND, fill(mr, round), nowhere);
		if (!side->server && side->buggy)
			fill(mr, 0);
		SUCCESS(side->cq);
		catch_if(side->server && !is_filled(mr->addr, SIZE, round), "a changed message");
	}
}

/* The client deregisters before the WRITE has completed. */
void run_deregister(struct side *side)
{
	struct ibv_mr *mr = buffer(side, 0);
	struct remote remote = share(side, mr);
	struct ibv_wc wc;

	if (side->server)
		return;
	post(side, IBV_WR_RDMA_WRITE, fill(mr, 1), remote);
	if (side->buggy)
		CHECK_OK(ibv_dereg_mr(mr));
	WAIT_UNTIL(ibv_poll_cq(side->cq, 1, &wc));
	catch_if(wc.status, ibv_wc_status_str(wc.status));
}

/* The client takes its first completion for the request's, and the second for the reply's. */
void run_reply(struct side *side)
{
	struct ibv_mr *in = buffer(side, 0), *out = buffer(side, 0);
	struct ibv_wc first, second;

	for (int round = 1; round <= ROUNDS; round++) {
		post_receive(side, fill(in, 0));
		rendezvous_barrier(side->socket);
		if (!side->server)
			post(side, IBV_WR_SEND, fill(out, round), nowhere);
		first = SUCCESS(side->cq);
		if (side->server)
			post(side, IBV_WR_SEND, fill(out, round), nowhere);
		second = SUCCESS(side->cq);
		if (!side->buggy && first.opcode == IBV_WC_RECV)
			second = first;
		catch_if(!side->server && second.opcode != IBV_WC_RECV, "the reply came first");
	}
}

/* The server hears by TCP that the SEND has completed, and expects its own completion at once. */
void run_poll_once(struct side *side)
{
	struct ibv_mr *mr = buffer(side, 0);
	struct ibv_wc wc;

	for (int round = 1; round <= ROUNDS; round++) {
		bool polled;

		if (side->server)
			post_receive(side, fill(mr, 0));
		rendezvous_barrier(side->socket);
		if (!side->server) {
			post(side, IBV_WR_SEND, fill(mr, round), nowhere);
			SUCCESS(side->cq);
		}
		rendezvous_barrier(side->socket);
		polled = !side->server || (side->buggy && ibv_poll_cq(side->cq, 1, &wc));
		catch_if(side->buggy && !polled, "an empty CQ");
		if (!polled)
			SUCCESS(side->cq);
	}
}

/* The server takes a message's last byte for its arrival. The cure asks whether it may. */
static void watch_last_byte(struct side *side, enum ibv_wr_opcode opcode)
{
	bool reads = opcode == IBV_WR_RDMA_READ;
	bool watches = side->buggy || ibv_query_qp_data_in_order(side->endpoint->qp, opcode, 0);
	struct ibv_mr *mr = buffer(side, 0);

	for (int round = 1; round <= ROUNDS; round++) {
		struct ibv_sge sge = fill(mr, side->server ? 0 : round);
		struct remote remote;

		if (side->server && !reads)
			post_receive(side, sge);
		remote = share(side, mr);
		if (side->server == reads)
			post(side,
			     opcode == IBV_WR_RDMA_WRITE ? IBV_WR_RDMA_WRITE_WITH_IMM : opcode, sge,
			     remote);
		if (side->server && watches) {
			watch(region_at(mr, SIZE - 1), round);
			catch_if(!is_filled(mr->addr, SIZE, round), "half a message");
		}
		if (side->server || !reads)
			SUCCESS(side->cq);
		filler_check(mr->addr, SIZE, round);
		rendezvous_barrier(side->socket);
	}
}

void run_last_byte(struct side *side)
{
	watch_last_byte(side, has_word(side, "send")   ? IBV_WR_SEND
			      : has_word(side, "read") ? IBV_WR_RDMA_READ
						       : IBV_WR_RDMA_WRITE);
}

/* A WRITE of a flag follows that of the data. The cure gives the flag a strict region. */
void run_flag(struct side *side)
{
	struct ibv_mr *data = buffer(side, IBV_ACCESS_RELAXED_ORDERING);
	struct ibv_mr *flag = side->buggy ? data : buffer(side, 0);

	for (int round = 1; round <= 4 * ROUNDS; round++) {
		struct ibv_sge sges[] = { fill(data, side->server ? 0 : round),
					  region_sge(data, SIZE, FLAG) };
		struct remote remote_data = share(side, data), remote_flag = share(side, flag);
		struct ibv_send_wr writes[] = {
			work_request(side->endpoint, IBV_WR_RDMA_WRITE, &sges[0]),
			work_request(side->endpoint, IBV_WR_RDMA_WRITE, &sges[1]),
		};

		work_aim(&writes[0], remote_data.address, remote_data.rkey);
		work_aim(&writes[1], remote_flag.address + SIZE, remote_flag.rkey);
		writes[0].send_flags = 0;
		writes[0].next = &writes[1];
		if (side->server) {
			watch(region_at(flag, SIZE), round);
			catch_if(!is_filled(data->addr, SIZE, round), "a flag before its data");
		} else {
			CHECK_OK(work_post(side->endpoint, writes));
			SUCCESS(side->cq);
		}
		rendezvous_barrier(side->socket);
		filler_check(data->addr, SIZE, round);
	}
}

static void sleep_for_message(struct side *side)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;
	bool found;

	CHECK_EQ(ibv_poll_cq(side->cq, 1, &wc), 0);
	rendezvous_barrier(side->socket);
	CHECK_OK(ibv_req_notify_cq(side->cq, 0));
	found = !side->buggy && ibv_poll_cq(side->cq, 1, &wc);
	rendezvous_barrier(side->socket); /* the message has arrived, so any event has too */
	if (found)
		return;
	if (readable_within(side->channel->fd, EVENT_PATIENCE_MS))
		CHECK_OK(ibv_get_cq_event(side->channel, &cq, &context));
	else
		catch_if(true, "no event");
	SUCCESS(side->cq);
}

/* The server polls, arms and sleeps. The cure polls once more before it sleeps. */
void run_arm(struct side *side)
{
	struct ibv_mr *mr = buffer(side, 0);

	if (side->server) {
		post_receive(side, fill(mr, 0));
		sleep_for_message(side);
		return;
	}
	rendezvous_barrier(side->socket);
	post(side, IBV_WR_SEND, fill(mr, 1), nowhere);
	SUCCESS(side->cq);
	rendezvous_barrier(side->socket);
}
