/* Atomic operations: one at a time between guards, and many in flight on one counter. */
#include <inttypes.h>
#include <stdio.h>

#include "message.h"

#define WORD sizeof(uint64_t)
#define OLD 0x0123456789abcdef
#define NEW 0xfedcba9876543210
#define ADDEND 0x100000003
#define PIPELINE 64

static const struct atomic {
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completion;
	uint64_t compare_add, after;
} atomics[] = {
	{ IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, OLD, NEW },
	{ IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, OLD ^ 1ull << 63, OLD },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, 0xffffffff, OLD + 0xffffffff },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, UINT64_MAX, OLD - 1 },
	{ IBV_WR_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, 0, NEW },
};

static uint64_t *word_at(const struct ibv_mr *mr, size_t offset)
{
	return (uint64_t *)region_at(mr, offset);
}

static void request_atomic(struct channel *channel, const struct atomic *atomic,
			   struct remote remote)
{
	struct ibv_sge sge = region_sge(channel->mr, GUARD_BYTES, WORD);
	struct ibv_send_wr wr = work_request(channel->endpoint, atomic->opcode, &sge);

	wr.wr.atomic.compare_add = atomic->compare_add;
	wr.wr.atomic.swap = NEW;
	work_aim(&wr, remote.address, remote.rkey);
	CHECK_OK(work_post(channel->endpoint, &wr));
	CHECK_EQ(SUCCESS(channel->endpoint->send_cq).opcode, atomic->completion);
}

static void check_atomic(struct channel *channel, const struct atomic *atomic)
{
	uint64_t *word = word_at(channel->mr, GUARD_BYTES);
	bool server = channel->session->server;
	struct remote remote;

	channel->serial++;
	check_context("atomic opcode %d, operand %#" PRIx64, atomic->opcode, atomic->compare_add);
	memset(channel->mr->addr, GUARD, 2 * GUARD_BYTES + WORD);
	*word = server ? OLD : NEW;
	remote = session_share(channel->session, channel->mr, GUARD_BYTES, 0);
	if (!server)
		request_atomic(channel, atomic, remote);
	rendezvous_barrier(channel->session->socket);
	if (server)
		CHECK_EQ(*word, atomic->after);
	else
		CHECK_EQ(*word, atomic->opcode == IBV_WR_ATOMIC_WRITE ? NEW : OLD);
	filler_check(channel->mr->addr, GUARD_BYTES, GUARD);
	filler_check(word + 1, GUARD_BYTES, GUARD);
}

void check_atomics(struct channel *channel)
{
	for (size_t i = 0; i < ARRAY_SIZE(atomics); i++)
		/* Only ibv_wr_*() can post an atomic write. */
		if (atomics[i].opcode != IBV_WR_ATOMIC_WRITE || channel->endpoint->options.extended)
			check_atomic(channel, &atomics[i]);
}

static void post_fetch_add(struct endpoint *endpoint, struct ibv_mr *mr, struct remote remote,
			   uint64_t index)
{
	struct ibv_sge sge = region_sge(mr, index % PIPELINE * WORD, WORD);
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);

	wr.wr_id = index;
	wr.wr.atomic.compare_add = ADDEND;
	work_aim(&wr, remote.address, remote.rkey);
	CHECK_OK(work_post(endpoint, &wr));
}

static void add_many(struct endpoint *endpoint, struct ibv_mr *mr, struct remote remote,
		     uint64_t count)
{
	for (uint64_t posted = 0, done = 0; done < count; done++) {
		while (posted < count && posted - done < PIPELINE)
			post_fetch_add(endpoint, mr, remote, posted++);
		CHECK_EQ(SUCCESS(endpoint->send_cq).wr_id, done);
		CHECK_EQ(*word_at(mr, done % PIPELINE * WORD), done * ADDEND);
	}
}

void run_fetch_add(struct session *session)
{
	struct endpoint *endpoint = session_connect(session, endpoint_defaults(IBV_QPT_RC));
	struct ibv_mr *mr = region_create(session->adapter->pd, PIPELINE * WORD, ACCESS_ALL);
	struct remote remote = session_share(session, mr, 0, 0);

	if (!session->server)
		add_many(endpoint, mr, remote, session->plan.count);
	session_disconnect(session, endpoint);
	if (session->server)
		CHECK_EQ(*word_at(mr, 0), session->plan.count * ADDEND);
	printf("additions: %" PRIu64 "\n", session->plan.count);
	region_destroy(mr);
}
