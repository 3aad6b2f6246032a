/* Registering memory, and the addresses by which a region is reached. */
#include <sys/mman.h>

#include "rig.h"

#define ACCESS_ON_DEMAND (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_ON_DEMAND)
#define ODP_SUPPORT_ATOMIC_WRITE (1 << 7) /* newer than some headers */

CASE(mr_is_reached_by_its_iova)
{
	const uint64_t iova = 0x4200000000 + 24;
	struct rig rig = rig_of(IBV_QPT_RC);
	uint8_t *start = region_at(rig.remote, 24);
	struct ibv_mr *mr = NOT_NULL(ibv_reg_mr_iova(the_pd(), start, 2 * PAGE, iova, ACCESS_ALL));

	rig_check_write(&rig, iova + PAGE - 30, mr->rkey, start + PAGE - 30);
	pattern_fill(start, SMALL, 7);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, (struct ibv_sge){ iova, SMALL, mr->lkey },
		    address_of(rig.local), rig.local->rkey);
	SUCCESS(rig.a->send_cq);
	pattern_check(rig.local->addr, SMALL, 7);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, (uintptr_t)start, mr->rkey);
}

CASE(mr_with_iova_zero)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr =
		NOT_NULL(ibv_reg_mr_iova(the_pd(), pages_map(PAGE), PAGE, 0, ACCESS_ALL));

	rig_check_write(&rig, 0, mr->rkey, mr->addr);
	rig_check_write(&rig, PAGE - SMALL, mr->rkey, region_at(mr, PAGE - SMALL));
}

CASE(zero_based_mr_is_reached_by_offset)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr = region_create(the_pd(), PAGE, ACCESS_ALL | IBV_ACCESS_ZERO_BASED);

	rig_check_write(&rig, 100, mr->rkey, region_at(mr, 100));
}

CASE(bad_registrations_are_refused)
{
	uint8_t *pages = pages_map(3 * PAGE);

	CHECK_REFUSED(ibv_reg_mr(the_pd(), pages, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(the_pd(), pages, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(the_pd(), pages, PAGE, 1 << 15), EINVAL);
	CHECK_REFUSED(ibv_reg_mr_iova(the_pd(), pages, PAGE, 1, ACCESS_ALL), EINVAL);
	CHECK_REFUSED(ibv_reg_mr(the_pd(), pages, SIZE_MAX - 1, ACCESS_ALL), EINVAL);
	CHECK_OK(munmap(pages + PAGE, PAGE));
	CHECK_REFUSED(ibv_reg_mr(the_pd(), pages, 3 * PAGE, ACCESS_ALL), EFAULT);
}

CASE(empty_region_is_accepted_and_grants_nothing)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr = NOT_NULL(ibv_reg_mr(the_pd(), region_at(rig.remote, 8), 0, ACCESS_ALL));

	CHECK_EQ(mr->length, 0);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, region_sge(mr, 0, 0), address_of(mr), mr->rkey);
	SUCCESS(rig.a->send_cq);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, address_of(mr), mr->rkey);
	filler_check(rig.remote->addr, PAGE, 0);
	CHECK_OK(ibv_dereg_mr(mr));
}

CASE(read_only_memory_registers_for_reading_alone)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	void *page = pages_map(PAGE);
	struct ibv_mr *mr;

	pattern_fill(page, PAGE, 3);
	CHECK_OK(mprotect(page, PAGE, PROT_READ));
	mr = NOT_NULL(ibv_reg_mr(the_pd(), page, PAGE, IBV_ACCESS_REMOTE_READ));
	rig_post_at(&rig, IBV_WR_RDMA_READ, region_sge(rig.local, 0, PAGE), address_of(mr),
		    mr->rkey);
	SUCCESS(rig.a->send_cq);
	pattern_check(rig.local->addr, PAGE, 3);
	CHECK_REFUSED(ibv_reg_mr(the_pd(), page, PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
}

CASE(on_demand_paging_is_advertised)
{
	uint32_t general = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	uint32_t rc = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
		      IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | ODP_SUPPORT_ATOMIC_WRITE;
	struct ibv_device_attr_ex attr;

	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	CHECK_EQ(attr.odp_caps.general_caps & general, general);
	CHECK_EQ(attr.odp_caps.per_transport_caps.rc_odp_caps & rc, rc);
}

CASE(on_demand_mr_follows_the_mapping)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	void *page = pages_map(PAGE);
	struct ibv_mr *mr;

	CHECK_OK(mprotect(page, PAGE, PROT_NONE));
	mr = NOT_NULL(ibv_reg_mr(the_pd(), page, PAGE, ACCESS_ON_DEMAND));
	for (int i = 0; i < 2; i++) {
		CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
		rig_check_write(&rig, address_of(mr), mr->rkey, page);
	}
}

CASE(implicit_mr_covers_all_memory)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr = NOT_NULL(ibv_reg_mr(the_pd(), NULL, SIZE_MAX, ACCESS_ON_DEMAND));
	void *later = pages_map(PAGE);
	uint8_t stack[SMALL];

	pattern_fill(stack, SMALL, 5);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, (struct ibv_sge){ (uintptr_t)stack, SMALL, mr->lkey },
		    (uintptr_t)later, mr->rkey);
	SUCCESS(rig.a->send_cq);
	pattern_check(later, SMALL, 5);
	CHECK_OK(ibv_dereg_mr(mr));
}
