/* Thread domains, and parent domains with the program's allocator. */
#include <stdlib.h>

#include "rig.h"

struct pool {
	int live;
	bool exhausted, declines;
	char *newest;
	size_t size;
};

static void *take(struct ibv_pd *pd, void *context, size_t size, size_t alignment, uint64_t type)
{
	struct pool *pool = context;

	if (pool->exhausted || pool->declines)
		return pool->declines ? IBV_ALLOCATOR_USE_DEFAULT : NULL;
	CHECK_OK(posix_memalign((void **)&pool->newest, alignment, size));
	pool->size = size;
	pool->live++;
	return memset(pool->newest, 0, size);
}

static void give_back(struct ibv_pd *pd, void *context, void *memory, uint64_t type)
{
	((struct pool *)context)->live--;
	free(memory);
}

static struct ibv_pd *parent_domain(struct ibv_pd *pd, struct ibv_td *td, struct pool *pool)
{
	struct ibv_parent_domain_init_attr attr = {
		pd,
		td,
		pool ? IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
				IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT
		     : 0,
		take,
		give_back,
		pool
	};

	return ibv_alloc_parent_domain(the_context(), &attr);
}

static struct ibv_cq *cq_in(struct ibv_pd *domain)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 8,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = domain };

	return ibv_cq_ex_to_cq(ibv_create_cq_ex(the_context(), &attr));
}

/* The QPs are in the parent domain, and the regions in the PD beneath it. */
static struct rig rig_in(struct ibv_pd *domain)
{
	static struct adapter adapter;
	struct rig rig = { .local = region_create(the_pd(), RIG_BYTES, ACCESS_ALL),
			   .remote = region_create(the_pd(), RIG_BYTES, ACCESS_ALL) };

	adapter = *the_adapter();
	adapter.pd = domain;
	rig.a = endpoint_create(&adapter, endpoint_defaults(IBV_QPT_RC));
	rig.b = endpoint_create(&adapter, endpoint_defaults(IBV_QPT_RC));
	rig_connect(&rig);
	return rig;
}

CASE(parent_domain_shares_protection_and_gives_its_memory_back)
{
	struct pool pool = { 0 };
	struct ibv_pd *domain = NOT_NULL(parent_domain(the_pd(), NULL, &pool));
	struct rig rig = rig_in(domain);

	CHECK_EQ(pool.live, 4);
	rig_exchange(&rig);
	CHECK_EQ(ibv_dealloc_pd(domain), EBUSY);
	rig_destroy(&rig);
	CHECK_EQ(pool.live, 0);
	CHECK_EQ(ibv_dealloc_pd(the_pd()), EBUSY);
	CHECK_OK(ibv_dealloc_pd(domain));
	CHECK_OK(ibv_dealloc_pd(the_pd()));
}

CASE(completions_lie_in_the_allocators_memory)
{
	const uint64_t id = 0x1122334455667788;
	struct pool pool = { 0 };
	struct ibv_pd *domain = NOT_NULL(parent_domain(the_pd(), NULL, &pool));
	struct ibv_cq *cq = NOT_NULL(cq_in(domain));
	struct rig rig = rig_receiving_on(cq);

	rig_deliver(&rig, id, 0);
	CHECK(memmem(pool.newest, pool.size, &id, sizeof(id)));
	CHECK_OK(ibv_resize_cq(cq, 100));
	CHECK_EQ(pool.live, 1);
	CHECK_EQ(SUCCESS(cq).wr_id, id);
	rig_destroy(&rig);
	CHECK_EQ(ibv_dealloc_pd(domain), EBUSY);
	CHECK_OK(ibv_destroy_cq(cq));
	CHECK_EQ(pool.live, 0);
}

CASE(allocator_may_fail_or_decline)
{
	struct pool pool = { .exhausted = true };
	struct ibv_pd *domain = NOT_NULL(parent_domain(the_pd(), NULL, &pool));
	struct ibv_qp_init_attr attr = plain_qp_attr(IBV_QPT_RC);
	struct rig rig;

	CHECK_REFUSED(ibv_create_qp(domain, &attr), ENOMEM);
	CHECK_REFUSED(cq_in(domain), ENOMEM);
	pool.declines = true;
	rig = rig_in(domain);
	rig_exchange(&rig);
	rig_destroy(&rig);
	CHECK_EQ(pool.live, 0);
	CHECK_OK(ibv_dealloc_pd(domain));
}

CASE(closing_the_device_calls_no_allocator)
{
	struct pool pool = { 0 };

	NOT_NULL(cq_in(NOT_NULL(parent_domain(the_pd(), NULL, &pool))));
	CHECK_OK(ibv_close_device(the_context()));
	CHECK_EQ(pool.live, 1);
}

CASE(thread_domain_is_held_by_its_parent_domain)
{
	struct ibv_td *td = NOT_NULL(ibv_alloc_td(the_context(), &(struct ibv_td_init_attr){ 0 }));
	struct ibv_pd *domain = NOT_NULL(parent_domain(the_pd(), td, NULL));
	struct rig rig = rig_in(domain);

	CHECK_EQ(rig.a->qp->qp_num >> 14, rig.b->qp->qp_num >> 14); /* their lanes */
	rig_exchange(&rig);
	rig_destroy(&rig);
	CHECK_REFUSED(parent_domain(domain, NULL, NULL), EINVAL);
	CHECK_REFUSED(parent_domain(NULL, td, NULL), EINVAL);
	CHECK_REFUSED(cq_in(the_pd()), EINVAL);
	CHECK_EQ(ibv_dealloc_td(td), EBUSY);
	CHECK_OK(ibv_dealloc_pd(domain));
	CHECK_OK(ibv_dealloc_td(td));
}
