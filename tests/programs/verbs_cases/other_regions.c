/* Re-registration, prefetch, and regions that are not over the program's own memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define DM_ACCESS (ACCESS_ALL | IBV_ACCESS_ZERO_BASED)
#define ACCESS_FLUSH_GLOBAL (1 << 8) /* newer than some headers */

CASE(rereg_opens_a_region_to_peers)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr = region_create(the_pd(), PAGE, IBV_ACCESS_LOCAL_WRITE);
	uint32_t rkey = mr->rkey;

	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_ALL));
	rig_check_write(&rig, address_of(mr), rkey, mr->addr);
}

CASE(rereg_moves_a_region)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	uint64_t old = address_of(rig.remote);
	void *fresh = pages_map(PAGE);

	CHECK_OK(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, fresh, PAGE, 0));
	rig_check_write(&rig, (uintptr_t)fresh, rig.remote->rkey, fresh);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, old, rig.remote->rkey);
}

CASE(rereg_makes_a_region_longer)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	char *longer = pages_map(2 * RIG_BYTES), *added = longer + RIG_BYTES;

	CHECK_OK(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, longer,
			      2 * RIG_BYTES, 0));
	rig_check_write(&rig, (uintptr_t)added, rig.remote->rkey, added);
}

CASE(rereg_takes_a_region_to_another_pd)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(the_context()));
	struct ibv_mr *mr = region_create(pd, PAGE, ACCESS_ALL);

	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, the_pd(), NULL, 0, 0));
	rig_check_write(&rig, address_of(mr), mr->rkey, mr->addr);
	CHECK_OK(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0));
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, address_of(rig.remote), rig.remote->rkey);
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	CHECK_OK(ibv_dereg_mr(rig.remote));
	CHECK_OK(ibv_dealloc_pd(pd));
}

/* The SEND waits for a receive, and so reads its buffer again. */
CASE(rereg_under_a_request_fails_it)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_post(&rig, IBV_WR_SEND, 1, SMALL);
	CHECK_OK(ibv_rereg_mr(rig.local, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, pages_map(PAGE),
			      PAGE, 0));
	COMPLETION(rig.a->send_cq, IBV_WC_LOC_PROT_ERR);
}

/* Under `--fault unordered` the last bytes come first, and the rest are still on their way. */
CASE(nothing_lands_after_rereg_has_withdrawn_the_right)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	memset(rig.local->addr, 0xee, SMALL);
	rig_post(&rig, IBV_WR_RDMA_WRITE, 1, SMALL);
	WAIT_UNTIL(__atomic_load_n(region_at(rig.remote, SMALL - 1), __ATOMIC_ACQUIRE));
	CHECK_OK(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
	filler_check(rig.remote->addr, SMALL, 0xee);
	memset(rig.remote->addr, 0, SMALL);
	SUCCESS(rig.a->send_cq);
	filler_check(rig.remote->addr, SMALL, 0);
}

CASE(rereg_looks_only_at_pages_that_it_takes_or_makes_writable)
{
	struct ibv_mr *mr = region_create(the_pd(), PAGE, ACCESS_ALL);
	struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(the_context()));

	CHECK_OK(mprotect(mr->addr, PAGE, PROT_NONE));
	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0));
	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
	CHECK_FAILS(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_ALL),
		    IBV_REREG_MR_ERR_CMD, EFAULT);
}

CASE(receive_fails_without_its_region_though_that_was_reregistered)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_exchange(&rig);
	CHECK_OK(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_ALL));
	rig_receive(&rig, 1, SMALL);
	CHECK_OK(ibv_dereg_mr(rig.remote));
	rig_post_at(&rig, IBV_WR_SEND, region_sge(rig.local, 0, SMALL), 0, 0);
	COMPLETION(rig.b->recv_cq, IBV_WC_LOC_PROT_ERR);
}

CASE(refused_rereg_changes_nothing)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(the_pd(), IBV_MW_TYPE_2));
	struct ibv_send_wr bind = work_bind(mw, ibv_inc_rkey(mw->rkey), rig.remote);
	void *forbidden = pages_map(PAGE);

	CHECK_OK(mprotect(forbidden, PAGE, PROT_NONE));
	CHECK_FAILS(
		ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, forbidden, PAGE, 0),
		IBV_REREG_MR_ERR_CMD, EFAULT);
	CHECK_FAILS(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				 IBV_ACCESS_REMOTE_WRITE),
		    IBV_REREG_MR_ERR_CMD, EINVAL);
	CHECK_OK(work_post(rig.b, &bind));
	SUCCESS(rig.b->send_cq);
	CHECK_FAILS(ibv_rereg_mr(rig.remote, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
		    IBV_REREG_MR_ERR_CMD, EBUSY);
	rig_check_write(&rig, address_of(rig.remote), rig.remote->rkey, rig.remote->addr);
}

/* The flags that libibverbs gave the provider lie behind the public struct, after a type. */
CASE(relaxed_ordering_is_not_stripped)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING;
	struct ibv_mr *mr = region_create(the_pd(), PAGE, access);

	CHECK_EQ(((int *)(mr + 1))[1], access);
}

CASE(region_takes_the_right_to_flush)
{
	region_destroy(region_create(the_pd(), PAGE, ACCESS_ALL | ACCESS_FLUSH_GLOBAL));
}

static int advise(enum ibv_advise_mr_advice advice, struct ibv_sge sge)
{
	return ibv_advise_mr(the_pd(), advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

static bool is_resident(void *page)
{
	unsigned char flags;

	CHECK_OK(mincore(page, 1, &flags));
	return flags & 1;
}

CASE(prefetch_brings_in_the_pages_that_it_names)
{
	size_t page = getpagesize();
	struct ibv_mr *mr = region_create(the_pd(), 3 * page, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);

	CHECK_OK(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, region_sge(mr, 0, 3 * page)));
	CHECK_OK(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, region_sge(mr, page + 1, 8)));
	CHECK(!is_resident(mr->addr));
	CHECK(is_resident(region_at(mr, page)));
	CHECK(!is_resident(region_at(mr, 2 * page)));
}

CASE(bad_prefetches_are_refused)
{
	const enum ibv_advise_mr_advice reading = IBV_ADVISE_MR_ADVICE_PREFETCH;
	struct ibv_mr *mr = region_create(the_pd(), PAGE, IBV_ACCESS_ON_DEMAND);
	struct ibv_sge sge = region_sge(mr, 0, PAGE);

	CHECK_OK(advise(reading, sge));
	CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, sge), EPERM);
	CHECK_EQ(advise(reading, region_sge(mr, 1, PAGE)), EFAULT);
	CHECK_EQ(advise(reading, (struct ibv_sge){ sge.addr, 1, 0 }), ENOENT);
	CHECK_EQ(advise(reading, region_sge(region_create(the_pd(), PAGE, 0), 0, 1)), EINVAL);
	CHECK_EQ(advise(99, sge), EOPNOTSUPP);
	CHECK_EQ(ibv_advise_mr(the_pd(), reading, 2, &sge, 1), EINVAL);
	CHECK_OK(munmap(mr->addr, PAGE));
	CHECK_EQ(advise(reading, sge), EFAULT);
	CHECK_OK(ibv_advise_mr(the_pd(), reading, 0, &sge, 1));
}

CASE(null_region_takes_its_part_of_a_scatter_list)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *null = NOT_NULL(ibv_alloc_null_mr(the_pd()));
	struct ibv_sge from[] = { region_sge(rig.local, 0, SMALL),
				  { 8, SMALL, null->lkey },
				  region_sge(rig.local, 0, SMALL) };
	struct ibv_sge to[] = { { 8, SMALL, null->lkey }, region_sge(rig.remote, 0, PAGE) };
	struct ibv_send_wr wr = work_request(rig.a, IBV_WR_SEND, from);

	wr.num_sge = ARRAY_SIZE(from);
	pattern_fill(rig.local->addr, SMALL, 1);
	memset(rig.remote->addr, 0xee, PAGE);
	CHECK_OK(work_receive(rig.b, 1, to, ARRAY_SIZE(to)));
	CHECK_OK(work_post(rig.a, &wr));
	SUCCESS(rig.a->send_cq);
	CHECK_EQ(SUCCESS(rig.b->recv_cq).byte_len, 3 * SMALL);
	filler_check(rig.remote->addr, SMALL, 0);
	pattern_check(region_at(rig.remote, SMALL), SMALL, 1);
	CHECK_FAILS(ibv_rereg_mr(null, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_ALL),
		    IBV_REREG_MR_ERR_INPUT, EINVAL);
	rig_check_denied(&rig, IBV_WR_RDMA_READ, 0, null->lkey);
	CHECK_OK(ibv_dereg_mr(null));
}

static int memory_file(size_t size)
{
	int fd = memfd_create("gpu", 0);

	CHECK_OK(ftruncate(fd, size));
	return fd;
}

CASE(dmabuf_region_outlives_its_descriptor)
{
	const uint64_t offset = 16 * PAGE + 8, iova = 0x70000008;
	struct rig rig = rig_of(IBV_QPT_RC);
	int fd = memory_file(32 * PAGE);
	char *view = mmap(NULL, 32 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
	struct ibv_mr *mr =
		NOT_NULL(ibv_reg_dmabuf_mr(the_pd(), offset, PAGE, iova, fd, ACCESS_ALL));

	CHECK_OK(close(fd));
	rig_check_write(&rig, iova + 100, mr->rkey, view + offset + 100);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, iova + PAGE - 1, mr->rkey);
	CHECK_OK(ibv_dereg_mr(mr));
}

CASE(bad_dmabuf_regions_are_refused)
{
	int fd = memory_file(PAGE), readable = open("/proc/self/exe", O_RDONLY), ends[2];

	CHECK_OK(pipe(ends));
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, -1, 0), EBADF);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, ends[0], 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE + 1, 0, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, 0, 0, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 8, 8, 0, fd, 0), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, fd, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK_REFUSED(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, readable, ACCESS_ALL), EINVAL);
	CHECK_OK(ibv_dereg_mr(NOT_NULL(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, readable, 0))));
}

static struct ibv_dm *device_memory(size_t length)
{
	return ibv_alloc_dm(the_context(), &(struct ibv_alloc_dm_attr){ .length = length });
}

CASE(device_memory_is_reached_by_copies_and_by_its_region)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_dm *dm = NOT_NULL(device_memory(PAGE));
	struct ibv_mr *mr = NOT_NULL(ibv_reg_dm_mr(the_pd(), dm, 128, SMALL, DM_ACCESS));
	char bytes[SMALL];

	pattern_fill(bytes, SMALL, 1);
	CHECK_OK(ibv_memcpy_to_dm(dm, 128, bytes, SMALL));
	rig_post_at(&rig, IBV_WR_RDMA_READ, region_sge(rig.local, 0, SMALL), 0, mr->rkey);
	SUCCESS(rig.a->send_cq);
	pattern_check(rig.local->addr, SMALL, 1);
	rig_check_denied(&rig, IBV_WR_RDMA_WRITE, 1, mr->rkey);
	CHECK_EQ(ibv_free_dm(dm), EBUSY);
	CHECK_OK(ibv_dereg_mr(mr));
	CHECK_OK(ibv_free_dm(dm));
}

CASE(bad_uses_of_device_memory_are_refused)
{
	struct ibv_dm *dm = NOT_NULL(device_memory(SMALL));
	struct ibv_device_attr_ex attr;
	char bytes[2 * SMALL];

	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	CHECK_REFUSED(device_memory(attr.max_dm_size), ENOMEM);
	CHECK_REFUSED(device_memory(0), EINVAL);
	CHECK_EQ(ibv_memcpy_from_dm(bytes, dm, 4, SMALL), EFAULT);
	CHECK_EQ(ibv_memcpy_from_dm(bytes, dm, UINT64_MAX - 3, 8), EFAULT);
	CHECK_EQ(ibv_memcpy_to_dm(dm, 1, bytes, 4), EINVAL);
	CHECK_REFUSED(ibv_reg_dm_mr(the_pd(), dm, 0, SMALL, ACCESS_ALL), EINVAL);
	CHECK_REFUSED(ibv_reg_dm_mr(the_pd(), dm, 4, SMALL, DM_ACCESS), EINVAL);
}

/* A file cannot be sealed against writing while it has a writable mapping. */
CASE(closing_the_device_gives_back_device_memory_and_dmabufs)
{
	int fd = memfd_create("gpu", MFD_ALLOW_SEALING);
	struct ibv_device_attr_ex attr;
	struct ibv_dm *dm;

	CHECK_OK(ftruncate(fd, PAGE));
	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	dm = NOT_NULL(device_memory(attr.max_dm_size));
	NOT_NULL(ibv_reg_dm_mr(the_pd(), dm, 0, PAGE, DM_ACCESS));
	NOT_NULL(ibv_reg_dmabuf_mr(the_pd(), 0, PAGE, 0, fd, ACCESS_ALL));
	CHECK_FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), -1, EBUSY);
	CHECK_OK(ibv_close_device(the_context()));
	forget_adapter();
	CHECK_OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
	NOT_NULL(device_memory(attr.max_dm_size));
}

static struct ibv_sge start_of_device_memory(void)
{
	struct ibv_dm *dm = NOT_NULL(device_memory(PAGE));
	struct ibv_mr *mr = NOT_NULL(ibv_reg_dm_mr(the_pd(), dm, 0, PAGE, DM_ACCESS));

	return (struct ibv_sge){ 0, SMALL, mr->lkey };
}

static void read_and_write_with_no_fence(struct ibv_sge into, struct ibv_sge from)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	rig_post_at(&rig, IBV_WR_RDMA_READ, into, address_of(rig.remote), rig.remote->rkey);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, from, address_of(rig.remote) + PAGE, rig.remote->rkey);
	SUCCESS(rig.a->send_cq);
	SUCCESS(rig.a->send_cq);
}

CASE(regions_may_have_one_address_for_different_memory)
{
	struct ibv_mr *null = NOT_NULL(ibv_alloc_null_mr(the_pd()));
	struct ibv_sge nothing = { 0, SMALL, null->lkey };

	read_and_write_with_no_fence(start_of_device_memory(), start_of_device_memory());
	read_and_write_with_no_fence(nothing, nothing);
}

CASE(device_memory_can_be_sent_before_its_read_has_ended)
{
	struct ibv_sge sge = start_of_device_memory();

	read_and_write_with_no_fence(sge, sge);
}
