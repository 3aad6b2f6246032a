/* Objects that go too early or not at all, and that ask for too much. */
#include <stdlib.h>
#include <sys/mman.h>

#include "rig.h"

#define PAGE 4096

static void await_any_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	WAIT_UNTIL(ibv_poll_cq(cq, 1, &wc) == 1);
}

static void deregister_under_read(struct rig *rig)
{
	struct ibv_mr *region = region_create(rig->adapter->pd, PAGE, ACCESS_ALL);
	struct ibv_sge sge = region_sge(region, 0, PAGE);

	post(rig, IBV_WR_RDMA_READ, &sge, IBV_SEND_SIGNALED); /* blame: dereg */
	if (!rig->buggy)
		SUCCESS(rig->endpoint->send_cq);
	CHECK_OK(ibv_dereg_mr(region)); /* blame: dereg */
}

static void deregister_under_send(struct rig *rig)
{
	struct ibv_mr *region = region_create(rig->adapter->pd, PAGE, ACCESS_ALL);
	struct ibv_sge sge = region_sge(region, 0, PAGE);

	post(rig, IBV_WR_SEND, &sge, 0); /* blame: dereg_stuck */
	if (!rig->buggy)
		endpoint_move(rig->endpoint, IBV_QPS_ERR);
	CHECK_OK(ibv_dereg_mr(region)); /* blame: dereg_stuck */
}

/* Most programs end with receives posted, which does no harm until a message comes. */
static void deregister_under_receive(struct rig *rig)
{
	struct ibv_mr *region = region_create(rig->adapter->pd, PAGE, ACCESS_ALL);
	struct ibv_sge sge = region_sge(region, 0, PAGE);
	struct ibv_mr *second = region_create(rig->adapter->pd, PAGE, ACCESS_ALL);
	struct ibv_sge later = region_sge(second, 0, PAGE);

	CHECK_OK(work_receive(rig->endpoint, 5, &sge, 1)); /* blame: dereg_receive */
	CHECK_OK(work_receive(rig->endpoint, 6, &later, 1));
	CHECK_OK(ibv_dereg_mr(region)); /* blame: dereg_receive */
	CHECK_OK(ibv_dereg_mr(second));
	rendezvous_barrier(rig->peer);
	if (rig->buggy)
		COMPLETION(rig->endpoint->recv_cq, IBV_WC_LOC_PROT_ERR);
}

static void send_if_buggy(struct rig *rig)
{
	rendezvous_barrier(rig->peer);
	if (!rig->buggy)
		return;
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED);
	await_any_completion(rig->endpoint->send_cq);
}

static void use_datagrams(struct rig *rig)
{
	rig->options.type = IBV_QPT_UD;
}

static void destroy_address_handle(struct rig *rig)
{
	post_small(rig, IBV_WR_SEND, IBV_SEND_SIGNALED); /* blame: ah */
	if (!rig->buggy)
		SUCCESS(rig->endpoint->send_cq);
	CHECK_OK(ibv_destroy_ah(rig->endpoint->ah)); /* blame: ah */
	rig->endpoint->ah = NULL;
}

/* As a registration cache does that has not heard of the munmap(). */
static struct ibv_mr *replace_mapping(struct rig *rig)
{
	void *page = pages_map(PAGE);
	struct ibv_pd *pd = rig->adapter->pd;
	struct ibv_mr *region = ibv_reg_mr(pd, page, PAGE, ACCESS_ALL); /* blame: stale target */

	CHECK(region);
	CHECK_OK(munmap(page, PAGE)); /* blame: stale target */
	CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == page);
	if (rig->buggy)
		return region;
	CHECK_OK(ibv_dereg_mr(region));
	return NOT_NULL(ibv_reg_mr(rig->adapter->pd, page, PAGE, ACCESS_ALL));
}

static void send_from_stale_region(struct rig *rig)
{
	struct ibv_mr *region = replace_mapping(rig);
	struct ibv_sge sge = region_sge(region, 0, SMALL);

	post(rig, IBV_WR_RDMA_WRITE, &sge, IBV_SEND_SIGNALED); /* blame: stale */
	SUCCESS(rig->endpoint->send_cq);
	region_destroy(region);
}

static void offer_stale_region(struct rig *rig)
{
	struct ibv_mr *region = replace_mapping(rig);
	struct remote offer = { .buffer = (uintptr_t)region->addr, .rkey = region->rkey };

	rendezvous_swap(rig->peer, &offer, &offer, sizeof(offer));
	rendezvous_barrier(rig->peer);
	region_destroy(region);
}

static void write_to_offer(struct rig *rig)
{
	rendezvous_swap(rig->peer, &rig->remote, &rig->remote, sizeof(rig->remote));
	post_small(rig, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
	SUCCESS(rig->endpoint->send_cq);
	rendezvous_barrier(rig->peer);
}

/* The C library gives a block of this size back to the kernel. */
static void free_under_receive(struct rig *rig)
{
	size_t size = 64 << 20;
	struct ibv_pd *pd = rig->adapter->pd;
	void *block = NOT_NULL(malloc(size));
	struct ibv_mr *region = ibv_reg_mr(pd, block, PAGE, ACCESS_ALL); /* blame: freed */
	struct ibv_sge sge = region_sge(NOT_NULL(region), 0, PAGE);

	CHECK_OK(work_receive(rig->endpoint, 5, &sge, 1));
	free(block); /* blame: freed */
	rendezvous_barrier(rig->peer);
	if (rig->buggy)
		await_any_completion(rig->endpoint->recv_cq);
	CHECK_OK(ibv_dereg_mr(region));
}

static void leak_on_closing(struct rig *rig)
{
	struct ibv_cq *cq =
		ibv_create_cq(rig->adapter->context, 1, NULL, NULL, 0); /* blame: leak */

	if (!rig->buggy)
		CHECK_OK(ibv_destroy_cq(cq));
}

static struct adapter *kept_open;

static void close_at_exit(void)
{
	adapter_close(kept_open);
}

static void leak_at_exit(struct rig *rig)
{
	kept_open = adapter_open(NULL, 0); /* blame: leak_at_exit */
	if (!rig->buggy)
		CHECK_OK(atexit(close_at_exit));
}

static void ask_for_inline_bytes(struct rig *rig)
{
	struct ibv_cq *cq = rig->endpoint->send_cq;
	struct ibv_qp_init_attr attr = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 1, 1, 1, 1, rig->buggy ? 1024 : SMALL },
					 .qp_type = IBV_QPT_RC };
	struct ibv_qp *qp = ibv_create_qp(rig->adapter->pd, &attr); /* blame: inline_bytes */

	CHECK_OK(ibv_destroy_qp(NOT_NULL(qp)));
}

const struct misuse object_cases[] = {
	{ "dereg", NULL, deregister_under_read, NULL },
	{ "dereg_stuck", NULL, deregister_under_send, NULL },
	{ "dereg_receive", NULL, deregister_under_receive, send_if_buggy },
	{ "ah", use_datagrams, destroy_address_handle, NULL },
	{ "stale", NULL, send_from_stale_region, NULL },
	{ "target", NULL, offer_stale_region, write_to_offer },
	{ "freed", NULL, free_under_receive, send_if_buggy },
	{ "leak", NULL, leak_on_closing, NULL },
	{ "leak_at_exit", NULL, leak_at_exit, NULL },
	{ "inline_bytes", NULL, ask_for_inline_bytes, NULL },
	{ 0 },
};
