/*
 * Once a program has withdrawn a key or a QP, the memory is its own again.
 * Settings: way=NAME, writer=running|stopped|held.
 */
#include <stdlib.h>
#include <string.h>

#include "stopping.h"
#include "writer.h"

#define RACE_SECONDS 0.3
#define LEAST_ROUNDS 5

struct round {
	struct target *target;
	struct endpoint *endpoint;
	struct ibv_mw *mw;
	struct ibv_mr *mr;
	uint32_t rkey;
};

static void bind_type_1(struct round *round, size_t length)
{
	struct ibv_mr *mr = round->target->mr;
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)mr->addr, length, IBV_ACCESS_REMOTE_WRITE },
	};

	CHECK_OK(ibv_bind_mw(round->endpoint->qp, round->mw, &bind));
	SUCCESS(round->target->cq);
}

static void grant_type_1(struct round *round)
{
	round->mw = NOT_NULL(ibv_alloc_mw(the_adapter()->pd, IBV_MW_TYPE_1));
	bind_type_1(round, PAGE);
	round->rkey = round->mw->rkey;
}

static void grant_type_2(struct round *round)
{
	struct ibv_send_wr wr;

	round->mw = NOT_NULL(ibv_alloc_mw(the_adapter()->pd, IBV_MW_TYPE_2));
	round->rkey = ibv_inc_rkey(round->mw->rkey);
	wr = work_bind(round->mw, round->rkey, round->target->mr);
	CHECK_OK(work_post(round->endpoint, &wr));
	SUCCESS(round->target->cq);
}

static void grant_region(struct round *round)
{
	round->mr =
		NOT_NULL(ibv_reg_mr(the_adapter()->pd, round->target->mr->addr, PAGE, ACCESS_ALL));
	round->rkey = round->mr->rkey;
}

static void local_invalidate(struct round *round)
{
	struct ibv_send_wr wr = work_request(round->endpoint, IBV_WR_LOCAL_INV, NULL);

	wr.invalidate_rkey = round->rkey;
	CHECK_OK(work_post(round->endpoint, &wr));
	SUCCESS(round->target->cq);
}

static void send_with_invalidate(struct round *round)
{
	CHECK_OK(work_receive(round->endpoint, 0, NULL, 0));
	say(round->target->writer.fd, WRITER_INVALIDATE);
	CHECK_EQ(SUCCESS(round->target->cq).invalidated_rkey, round->rkey);
}

static void rebind(struct round *round)
{
	bind_type_1(round, PAGE);
}

static void unbind(struct round *round)
{
	bind_type_1(round, 0);
}

static void dealloc_mw(struct round *round)
{
	CHECK_OK(ibv_dealloc_mw(round->mw));
	round->mw = NULL;
}

static void dereg_mr(struct round *round)
{
	CHECK_OK(ibv_dereg_mr(round->mr));
	round->mr = NULL;
}

static void qp_error(struct round *round)
{
	endpoint_move(round->endpoint, IBV_QPS_ERR);
}

static void qp_reset(struct round *round)
{
	endpoint_move(round->endpoint, IBV_QPS_RESET);
}

static void destroy_qp(struct round *round)
{
	endpoint_destroy(round->endpoint);
	round->endpoint = NULL;
}

static const struct way {
	const char *name;
	void (*grant)(struct round *round);
	void (*withdraw)(struct round *round);
} ways[] = {
	{ "local_invalidate", grant_type_2, local_invalidate },
	{ "send_with_invalidate", grant_type_2, send_with_invalidate },
	{ "rebind", grant_type_1, rebind },
	{ "unbind", grant_type_1, unbind },
	{ "dealloc_type_1", grant_type_1, dealloc_mw },
	{ "dealloc_type_2", grant_type_2, dealloc_mw },
	{ "dereg_mr", grant_region, dereg_mr },
	{ "qp_error", grant_region, qp_error },
	{ "qp_reset", grant_region, qp_reset },
	{ "destroy_qp", grant_region, destroy_qp },
};

static void pause_writer(struct target *target)
{
	if (setting_is("writer", "held")) {
		target_hold_writer(target);
		return;
	}
	spin_for(drand48() * 100e-6);
	if (setting_is("writer", "stopped"))
		process_stop(target->writer.pid);
}

static void resume_writer(struct target *target)
{
	if (setting_is("writer", "held"))
		trace_end(target->writer.pid);
	else if (setting_is("writer", "stopped"))
		process_continue(target->writer.pid);
}

static void play_round(struct target *target, const struct way *way)
{
	struct round round = { .target = target };

	target_connect(target);
	round.endpoint = target->connection.endpoint;
	way->grant(&round);
	target_invite(target, round.rkey);
	pause_writer(target);
	bound_begin("the withdrawal");
	way->withdraw(&round);
	memset(target->mr->addr, 0, WRITE_BYTES);
	bound_end();
	resume_writer(target);
	say(target->writer.fd, WRITER_ABANDON);
	rendezvous_barrier(target->writer.fd);
	target_stir(target);
	filler_check(target->mr->addr, WRITE_BYTES, 0);
	if (round.mw)
		dealloc_mw(&round);
	if (round.mr)
		dereg_mr(&round);
	if (round.endpoint)
		destroy_qp(&round);
}

SCENARIO(withdrawal)
{
	struct target target = target_create();
	/* A held writer is at the worst place every time. */
	double end = setting_is("writer", "held") ? 0 : now_seconds() + RACE_SECONDS;
	const struct way *way = ways;

	while (!setting_is("way", way->name))
		CHECK(++way < ways + ARRAY_SIZE(ways));
	for (int i = 0; i < LEAST_ROUNDS || now_seconds() < end; i++) {
		check_context("round %d, whose memory is zeroed after the withdrawal", i);
		play_round(&target, way);
	}
}
