#include <sys/mman.h>
#include <unistd.h>

#include "two_ends.h"

static struct remote remote_of(const struct ibv_mr *mr)
{
	return (struct remote){ (uintptr_t)mr->addr, mr->rkey, 0 };
}

/* Neither end has its memory mapped while the data moves. */
void case_dmabuf(struct side *side)
{
	const uint64_t iova = 1ULL << 40;
	struct endpoint *endpoint = side_connect_rc(side);
	int fd = memfd_create("gpu", 0);
	static char bytes[LENGTH];
	struct remote remote;
	struct ibv_mr *mr;

	pattern_fill(bytes, LENGTH, side->serves);
	CHECK_EQ(write(fd, bytes, LENGTH), LENGTH);
	mr = NOT_NULL(ibv_reg_dmabuf_mr(side->adapter->pd, 0, LENGTH, iova, fd, ACCESS_ALL));
	remote = side_share(side, (struct remote){ iova, mr->rkey, 0 });
	if (!side->serves)
		request(endpoint, IBV_WR_RDMA_WRITE, (struct ibv_sge){ iova, LENGTH, mr->lkey },
			remote, IBV_WC_SUCCESS);
	rendezvous_barrier(side->socket);
	CHECK_EQ(pread(fd, bytes, LENGTH, 0), LENGTH);
	pattern_check(bytes, LENGTH, 0);
}

void case_null_region(struct side *side)
{
	struct endpoint *endpoint = side_connect_rc(side);
	struct ibv_mr *mr = region_create(side->adapter->pd, LENGTH, ACCESS_ALL);
	struct ibv_mr *null = NOT_NULL(ibv_alloc_null_mr(side->adapter->pd));
	struct ibv_sge nothing = { 0, LENGTH, null->lkey };
	struct remote remote;

	pattern_fill(mr->addr, LENGTH, 1);
	remote = side_share(side, remote_of(mr));
	if (!side->serves) {
		request(endpoint, IBV_WR_RDMA_READ, nothing, remote, IBV_WC_SUCCESS);
		request(endpoint, IBV_WR_RDMA_WRITE, nothing, remote, IBV_WC_SUCCESS);
	}
	rendezvous_barrier(side->socket);
	if (side->serves)
		filler_check(mr->addr, LENGTH, 0);
}

void case_rereg(struct side *side)
{
	struct endpoint *endpoint = side_connect_rc(side);
	struct ibv_mr *mr = region_create(side->adapter->pd, 8, 0);
	struct remote remote;

	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_ACCESS,
			      NULL, pages_map(LENGTH), LENGTH, ACCESS_ALL));
	pattern_fill(mr->addr, LENGTH, side->serves);
	remote = side_share(side, remote_of(mr));
	if (!side->serves)
		request(endpoint, IBV_WR_RDMA_WRITE, region_sge(mr, 0, LENGTH), remote,
			IBV_WC_SUCCESS);
	rendezvous_barrier(side->socket);
	pattern_check(mr->addr, LENGTH, 0);
	CHECK_OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0));
	rendezvous_barrier(side->socket);
	if (!side->serves)
		request(endpoint, IBV_WR_RDMA_WRITE, region_sge(mr, 0, 8), remote,
			IBV_WC_REM_ACCESS_ERR);
}

void case_rate_limit(struct side *side)
{
	struct ibv_qp_rate_limit_attr limit = { .rate_limit = 8000, .max_burst_sz = 8192 };
	struct endpoint *endpoint = side_connect_rc(side);
	struct ibv_mr *mr = region_create(side->adapter->pd, LENGTH, ACCESS_ALL);
	struct remote remote;
	double start;

	pattern_fill(mr->addr, LENGTH, side->serves);
	remote = side_share(side, remote_of(mr));
	if (!side->serves) {
		CHECK_OK(ibv_modify_qp_rate_limit(endpoint->qp, &limit));
		start = now_seconds();
		request(endpoint, IBV_WR_RDMA_WRITE, region_sge(mr, 0, LENGTH), remote,
			IBV_WC_SUCCESS);
		/* The last burst waits for nothing after it, and the first has some credit. */
		CHECK(now_seconds() - start >
		      (LENGTH - 2 * limit.max_burst_sz) * 8 / (limit.rate_limit * 1e3));
	}
	rendezvous_barrier(side->socket);
	pattern_check(mr->addr, LENGTH, 0);
}
