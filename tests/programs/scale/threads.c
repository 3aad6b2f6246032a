/* Threads of one process, each on its own core with QPs and CQs of its own. */
#include <pthread.h>

#include "scale.h"

#define MOST_THREADS 64

struct worker {
	pthread_t thread;
	struct adapter *adapter;
	int index;
	double rate;
};

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct endpoint *ends[2];
	struct ibv_mr *mrs[2];

	pin_to_core(worker->index);
	for (int i = 0; i < 2; i++) {
		ends[i] = endpoint_create(worker->adapter, endpoint_defaults(IBV_QPT_RC));
		mrs[i] = region_create(worker->adapter->pd, 8, ACCESS_ALL);
	}
	for (int i = 0; i < 2; i++)
		endpoint_connect(ends[i], endpoint_address(ends[!i]));
	worker->rate = write_rate(ends[0], mrs[0], (uintptr_t)mrs[1]->addr, mrs[1]->rkey);
	return NULL;
}

void measure_threads(const char *unused, int count)
{
	struct adapter *adapter = scale_open();
	struct worker workers[MOST_THREADS];
	double total = 0;

	CHECK(count <= MOST_THREADS);
	for (int i = 0; i < count; i++) {
		workers[i] = (struct worker){ .adapter = adapter, .index = i };
		CHECK_OK(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	}
	for (int i = 0; i < count; i++) {
		CHECK_OK(pthread_join(workers[i].thread, NULL));
		total += workers[i].rate;
	}
	scale_report(total / 1e6);
}
