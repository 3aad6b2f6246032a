#include "scale.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/rendezvous.h"

struct adapter *scale_open(void)
{
	const char *gid_index = getenv("SCALE_GID");

	return adapter_open(NULL, gid_index ? atoi(gid_index) : 0);
}

void scale_report(double result)
{
	printf("result: %.6f\n", result);
}

void pin_to_core(int nth)
{
	cpu_set_t cores;
	int core = -1;

	CHECK_OK(sched_getaffinity(0, sizeof(cores), &cores));
	for (nth %= CPU_COUNT(&cores); nth >= 0;)
		if (CPU_ISSET(++core, &cores))
			nth--;
	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	CHECK_OK(sched_setaffinity(0, sizeof(cores), &cores));
}

struct endpoint *small_endpoint(struct adapter *adapter, struct ibv_cq *cq)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	options.depth = 4;
	options.send_cq = options.recv_cq = cq;
	return endpoint_create(adapter, options);
}

void connect_over(int socket, struct endpoint *endpoint)
{
	struct endpoint_address address = endpoint_address(endpoint);

	rendezvous_swap(socket, &address, &address, sizeof(address));
	endpoint_connect(endpoint, address);
	rendezvous_barrier(socket);
}

double write_rate(struct endpoint *endpoint, struct ibv_mr *from, uint64_t to, uint32_t rkey)
{
	struct ibv_sge sge = region_sge(from, 0, from->length);
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_RDMA_WRITE, &sge);
	unsigned int depth = endpoint->options.depth;
	double start = now_seconds();
	uint64_t posted = 0, completed = 0;

	work_aim(&wr, to, rkey);
	while (now_seconds() < start + RUN_SECONDS) {
		for (; posted - completed < depth; posted++)
			CHECK_OK(work_post(endpoint, &wr));
		for (; posted - completed > depth / 2; completed++)
			SUCCESS(endpoint->send_cq);
	}
	for (; completed < posted; completed++)
		SUCCESS(endpoint->send_cq);
	return completed / (now_seconds() - start);
}
