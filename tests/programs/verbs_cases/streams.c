/* A deep pipeline, behind which requests wait for one another to be sent together. */
#include "rig.h"

#define DEPTH 256
#define IN_FLIGHT 40
#define STRAGGLERS 5

/* b is reset, so that nothing is acknowledged and the pipeline stays deep. */
static struct rig stalled_stream(void)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;
	struct ibv_wc wc;

	options.depth = DEPTH;
	options.timeout = 0;
	rig = rig_with(options, options);
	endpoint_move(rig.b, IBV_QPS_RESET);
	for (int id = 0; id < IN_FLIGHT + STRAGGLERS; id++) {
		if (id <= IN_FLIGHT)
			CHECK_EQ(ibv_poll_cq(rig.a->send_cq, 1, &wc), 0);
		rig_post(&rig, IBV_WR_RDMA_WRITE, id, SMALL);
	}
	return rig;
}

CASE(failure_flushes_requests_that_wait_for_company)
{
	struct rig rig = stalled_stream();

	endpoint_move(rig.a, IBV_QPS_ERR);
	rig_post(&rig, IBV_WR_RDMA_WRITE, IN_FLIGHT + STRAGGLERS, SMALL);
	for (int id = 0; id <= IN_FLIGHT + STRAGGLERS; id++)
		CHECK_EQ(COMPLETION(rig.a->send_cq, IBV_WC_WR_FLUSH_ERR).wr_id, id);
}

CASE(last_requests_of_a_stream_leave_without_another_call)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;
	struct ibv_wc wc;

	options.depth = DEPTH;
	rig = rig_with(options, options);
	for (int count = 1; count < 100; count++) {
		volatile uint8_t *marks = rig.remote->addr;

		*(uint8_t *)rig.local->addr = count;
		CHECK_EQ(ibv_poll_cq(rig.a->send_cq, 1, &wc), 0);
		for (int i = 0; i < count; i++)
			rig_post_at(&rig, IBV_WR_RDMA_WRITE, region_sge(rig.local, 0, 1),
				    address_of(rig.remote) + i, rig.remote->rkey);
		WAIT_UNTIL(marks[count - 1] == count);
		for (int i = 0; i < count; i++)
			SUCCESS(rig.a->send_cq);
	}
}
