/* What a program does to the memory of a request in flight. */
#include <sys/mman.h>

#include "rig.h"

static void scribble(struct rig *rig, size_t offset)
{
	++*region_at(rig->buffer, offset);
}

static void change_one_byte(struct rig *rig)
{
	struct ibv_sge sges[] = { region_sge(rig->buffer, 0, 100001) };

	for (int i = 0; i < 3; i++) {
		post(rig, IBV_WR_RDMA_WRITE, sges, IBV_SEND_SIGNALED); /* blame: one_byte */
		if (rig->buggy)
			scribble(rig, 50000 * (size_t)i);
		SUCCESS(rig->endpoint->send_cq); /* blame: one_byte */
		scribble(rig, 7);
	}
}

/* Two posts from one depth of the stack, of which only the second is at fault. */
static void change_unsignalled(struct rig *rig)
{
	unsigned int flags = rig->buggy ? 0 : IBV_SEND_INLINE;

	post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
	post_small(rig, IBV_WR_RDMA_WRITE, flags); /* blame: unsignalled */
	scribble(rig, 0);
	post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
}

/* The reply proves that the request has arrived. */
static void change_around_reply(struct rig *rig)
{
	struct ibv_sge reply = region_sge(rig->buffer, SMALL, SMALL);

	CHECK_OK(work_receive(rig->endpoint, 1, &reply, 1));
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED); /* blame: reply */
	if (rig->buggy)
		scribble(rig, 0);
	SUCCESS(rig->endpoint->recv_cq);
	scribble(rig, 1);
	SUCCESS(rig->endpoint->send_cq);
}

static void reply(struct rig *rig)
{
	receive_one(rig);
	scribble(rig, 0);
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
}

/* The buffer is changed by the reply that lands in it, or by a later READ. */
static void change_by_adapter(struct rig *rig)
{
	post_receive(rig);
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->recv_cq);
	SUCCESS(rig->endpoint->send_cq);
	for (size_t offset = SMALL; offset <= 2 * SMALL; offset += SMALL) {
		struct ibv_sge sge = region_sge(rig->buffer, offset, SMALL);

		scribble(rig, offset);
		post(rig, IBV_WR_RDMA_WRITE, &sge, 0);
		rig->remote.buffer += SMALL;
		post(rig, IBV_WR_RDMA_READ, &sge, IBV_SEND_SIGNALED);
		SUCCESS(rig->endpoint->send_cq);
	}
}

/* A message that had come before the post proves nothing. */
static void change_after_old_message(struct rig *rig)
{
	struct ibv_sge old = region_sge(rig->buffer, SMALL, SMALL);

	CHECK_OK(work_receive(rig->endpoint, 1, &old, 1));
	rendezvous_barrier(rig->peer);
	post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED); /* blame: old_message */
	SUCCESS(rig->endpoint->recv_cq);
	if (rig->buggy)
		scribble(rig, 0);
	SUCCESS(rig->endpoint->send_cq);
}

static void send_old_message(struct rig *rig)
{
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
	rendezvous_barrier(rig->peer);
}

static void change_and_never_poll(struct rig *rig)
{
	post_small(rig, IBV_WR_RDMA_WRITE, 0); /* blame: no_poll */
	scribble(rig, rig->buggy ? 0 : SMALL);
	post_small(rig, IBV_WR_RDMA_WRITE, 0); /* blame: no_poll */
}

static void unmap_under_write(struct rig *rig)
{
	struct ibv_mr *region = region_create(rig->adapter->pd, SMALL, ACCESS_ALL);
	struct ibv_sge sge = region_sge(region, 0, SMALL);
	struct ibv_wc wc;

	post(rig, IBV_WR_RDMA_WRITE, &sge, IBV_SEND_SIGNALED); /* blame: unmapped */
	CHECK(cq_stays_empty(rig->endpoint->recv_cq));	       /* so that it has left */
	if (rig->buggy)
		CHECK_OK(munmap(region->addr, SMALL));
	WAIT_UNTIL(ibv_poll_cq(rig->endpoint->send_cq, 1, &wc) == 1);
	CHECK_OK(ibv_dereg_mr(region));
}

static void send_what_is_read(struct rig *rig)
{
	unsigned int flags = IBV_SEND_SIGNALED | (rig->buggy ? 0 : IBV_SEND_FENCE);

	post_small(rig, IBV_WR_RDMA_READ, 0); /* blame: read */
	post_small(rig, IBV_WR_SEND, flags);  /* blame: read */
	SUCCESS(rig->endpoint->send_cq);
}

static void write_what_is_fetched(struct rig *rig)
{
	struct ibv_sge old = region_sge(rig->buffer, rig->buggy ? SMALL - 8 : SMALL, 8);

	post(rig, IBV_WR_ATOMIC_FETCH_AND_ADD, &old, 0);       /* blame: atomic */
	post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED); /* blame: atomic */
	SUCCESS(rig->endpoint->send_cq);
}

static void inline_what_is_read(struct rig *rig)
{
	unsigned int flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE | IBV_SEND_FENCE;

	post_small(rig, IBV_WR_RDMA_READ, IBV_SEND_SIGNALED); /* blame: inline */
	if (!rig->buggy)
		SUCCESS(rig->endpoint->send_cq);
	post_small(rig, IBV_WR_RDMA_WRITE, flags); /* blame: inline */
	SUCCESS(rig->endpoint->send_cq);
}

const struct misuse buffer_cases[] = {
	{ "one_byte", NULL, change_one_byte, NULL },
	{ "unsignalled", NULL, change_unsignalled, NULL },
	{ "reply", NULL, change_around_reply, reply },
	{ "old_message", NULL, change_after_old_message, send_old_message },
	{ "no_poll", NULL, change_and_never_poll, NULL },
	{ "unmapped", NULL, unmap_under_write, NULL },
	{ "by_adapter", NULL, change_by_adapter, reply },
	{ "read", NULL, send_what_is_read, receive_one },
	{ "atomic", NULL, write_what_is_fetched, NULL },
	{ "inline", NULL, inline_what_is_read, NULL },
	{ 0 },
};
