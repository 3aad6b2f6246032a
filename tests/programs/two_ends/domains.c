/* A QP and its CQ in a parent domain, with a thread domain and the program's allocator. */
#include <stdlib.h>

#include "two_ends.h"

static int live_queues;

static void *take(struct ibv_pd *pd, void *context, size_t size, size_t alignment, uint64_t type)
{
	void *memory = NULL;

	CHECK_OK(posix_memalign(&memory, alignment, size));
	live_queues++;
	return memset(memory, 0, size);
}

static void give_back(struct ibv_pd *pd, void *context, void *memory, uint64_t type)
{
	live_queues--;
	free(memory);
}

static struct endpoint *endpoint_in(struct adapter *adapter)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 8,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = adapter->pd };
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	options.send_cq = options.recv_cq =
		ibv_cq_ex_to_cq(NOT_NULL(ibv_create_cq_ex(adapter->context, &attr)));
	return endpoint_create(adapter, options);
}

/* The region is in the PD beneath. The client reads it, and sends it back behind itself. */
static void echo(struct side *side, struct endpoint *endpoint)
{
	struct ibv_mr *mr = region_create(side->adapter->pd, 2 * LENGTH, ACCESS_ALL);
	struct ibv_sge back = region_sge(mr, LENGTH, LENGTH);
	struct remote remote;

	if (side->serves) {
		pattern_fill(mr->addr, LENGTH, 1);
		CHECK_OK(work_receive(endpoint, 1, &back, 1));
	}
	remote = side_share(side, (struct remote){ (uintptr_t)mr->addr, mr->rkey, 0 });
	if (side->serves) {
		CHECK_EQ(SUCCESS(endpoint->recv_cq).byte_len, LENGTH);
	} else {
		request(endpoint, IBV_WR_RDMA_READ, back, remote, IBV_WC_SUCCESS);
		request(endpoint, IBV_WR_SEND, back, remote, IBV_WC_SUCCESS);
	}
	pattern_check(region_at(mr, LENGTH), LENGTH, 1);
	rendezvous_barrier(side->socket);
}

void case_domains(struct side *side)
{
	struct adapter adapter = *side->adapter;
	struct ibv_parent_domain_init_attr attr = {
		.pd = adapter.pd,
		.td = NOT_NULL(ibv_alloc_td(adapter.context, &(struct ibv_td_init_attr){ 0 })),
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
		.alloc = take,
		.free = give_back
	};
	struct endpoint *endpoint;
	struct ibv_cq *cq;

	adapter.pd = NOT_NULL(ibv_alloc_parent_domain(adapter.context, &attr));
	endpoint = side_connect(side, endpoint_in(&adapter));
	cq = endpoint->send_cq;
	CHECK_EQ(live_queues, 3);
	echo(side, endpoint);
	endpoint_destroy(endpoint);
	CHECK_OK(ibv_destroy_cq(cq));
	CHECK_EQ(live_queues, 0);
	CHECK_OK(ibv_dealloc_pd(adapter.pd));
	CHECK_OK(ibv_dealloc_td(attr.td));
}
