/* The server makes no call at all while data arrives: it spins on a flag that is written last. */
#include <inttypes.h>
#include <stdio.h>

#include "session.h"

#define FLAG_BYTES sizeof(uint64_t)

static void write_round(struct endpoint *endpoint, struct ibv_mr *mr, struct remote remote,
			uint64_t round)
{
	struct ibv_sge data_sge = region_sge(mr, FLAG_BYTES, mr->length - FLAG_BYTES);
	struct ibv_sge flag_sge = region_sge(mr, 0, FLAG_BYTES);
	struct ibv_send_wr data = work_request(endpoint, IBV_WR_RDMA_WRITE, &data_sge);
	struct ibv_send_wr flag = work_request(endpoint, IBV_WR_RDMA_WRITE, &flag_sge);

	memcpy(mr->addr, &round, FLAG_BYTES);
	pattern_fill(region_at(mr, FLAG_BYTES), data_sge.length, round);
	work_aim(&data, remote.address + FLAG_BYTES, remote.rkey);
	work_aim(&flag, remote.address, remote.rkey);
	data.send_flags = 0;
	data.next = &flag;
	CHECK_OK(work_post(endpoint, &data));
	SUCCESS(endpoint->send_cq);
}

static void watch_round(struct ibv_mr *mr, uint64_t round)
{
	WAIT_UNTIL(__atomic_load_n((uint64_t *)mr->addr, __ATOMIC_ACQUIRE) == round);
	pattern_check(region_at(mr, FLAG_BYTES), mr->length - FLAG_BYTES, round);
}

void run_watch(struct session *session)
{
	struct endpoint *endpoint = session_connect(session, endpoint_defaults(IBV_QPT_RC));
	struct ibv_mr *mr =
		region_create(session->adapter->pd, FLAG_BYTES + session->plan.size, ACCESS_ALL);

	for (uint64_t round = 1; round <= session->plan.count; round++) {
		struct remote remote = session_share(session, mr, 0, 0);

		check_context("round %" PRIu64, round);
		if (session->server)
			watch_round(mr, round);
		else
			write_round(endpoint, mr, remote, round);
	}
	session_disconnect(session, endpoint);
	printf("rounds: %" PRIu64 "\n", session->plan.count);
	region_destroy(mr);
}
