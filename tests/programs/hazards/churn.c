/*
 * Threads free registered memory from inside malloc's locks, while the client WRITEs from memory
 * that it has unmapped. Each WRITE must carry the old bytes.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "hazards.h"

#define THREADS 3
#define ROUNDS 50
#define SIZE (300 * 1024UL)

static bool done;

static void *churn(void *pd)
{
	for (uint64_t i = 0; !__atomic_load_n(&done, __ATOMIC_RELAXED); i++) {
		size_t size = 1 + pattern_word(1, i) % (4 * SIZE);
		void *block = NOT_NULL(malloc(size));
		struct ibv_mr *mr = NOT_NULL(ibv_reg_mr(pd, block, size, ACCESS_ALL));

		free(block);
		CHECK_OK(ibv_dereg_mr(mr));
	}
	return NULL;
}

/* The pages go while the WRITE is under way. */
static void write_and_unmap(struct side *side, struct remote remote, int round)
{
	struct ibv_mr *mr = region_create(side->adapter->pd, SIZE, ACCESS_ALL);

	pattern_fill(mr->addr, SIZE, round);
	post(side, IBV_WR_RDMA_WRITE, region_sge(mr, 0, SIZE), remote);
	CHECK_OK(munmap(mr->addr, SIZE));
	SUCCESS(side->cq);
	CHECK_OK(ibv_dereg_mr(mr));
}

void run_churn(struct side *side)
{
	struct ibv_mr *mr = region_create(side->adapter->pd, SIZE, ACCESS_ALL);
	pthread_t threads[THREADS];

	for (int i = 0; !side->server && i < THREADS; i++)
		CHECK_OK(pthread_create(&threads[i], NULL, churn, side->adapter->pd));
	for (int round = 0; round < ROUNDS; round++) {
		struct remote remote = share(side, mr);

		if (!side->server)
			write_and_unmap(side, remote, round);
		rendezvous_barrier(side->socket);
		if (side->server)
			pattern_check(mr->addr, SIZE, round);
	}
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	for (int i = 0; !side->server && i < THREADS; i++)
		CHECK_OK(pthread_join(threads[i], NULL));
}
