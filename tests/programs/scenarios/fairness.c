/* QPs that share a ring, a send window or a server each get their turn. */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "connection.h"

#define STREAMS 16
#define STREAM_DEPTH 8
#define STREAM_BYTES (512 << 10)
#define DEAD_PEERS 32
#define DEAD_BYTES (1 << 20)
#define CROWD 128
#define CROWD_QPS 2
#define CROWD_ROUNDS 2
#define CROWD_BYTES (256 << 10)

static void open_many(int fd, struct connection *connections, int count, struct ibv_cq *cq,
		      struct ibv_mr *mr)
{
	for (int i = 0; i < count; i++)
		connections[i] = connection_open(fd, options_on(IBV_QPT_RC, cq), mr);
}

/* With both ends on one processor, the path between them is full whenever the sender pauses. */
static void share_processor(int processor)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(processor, &set);
	if (setting_is("processors", "one"))
		CHECK_OK(sched_setaffinity(0, sizeof(set), &set));
}

ROLE(stream_server)
{
	struct connection connections[STREAMS];

	share_processor(hear(fd));
	open_many(fd, connections, STREAMS, new_cq(8), new_region(STREAM_BYTES));
	idle_until_end(fd);
}

/* Settings: op=read|write, processors=one|all. Shares are counted in completions, not in time. */
SCENARIO(streams)
{
	enum ibv_wr_opcode opcode = setting_is("op", "read") ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
	struct peer server = peer_start("stream_server");
	struct connection connections[STREAMS];
	int done[STREAMS] = { 0 }, fair_share = 3 * STREAM_DEPTH, processor = sched_getcpu();
	struct ibv_cq *cq;

	share_processor(processor);
	say(server.fd, processor);
	cq = new_cq(STREAMS * STREAM_DEPTH);
	open_many(server.fd, connections, STREAMS, cq, new_region(STREAM_BYTES));
	for (int i = 0; i < STREAMS * STREAM_DEPTH; i++)
		connection_post(&connections[i % STREAMS], opcode, i % STREAMS, STREAM_BYTES);
	for (int i = 0; i < STREAMS * fair_share; i++) {
		uint64_t id = SUCCESS(cq).wr_id;

		done[id]++;
		connection_post(&connections[id], opcode, id, STREAM_BYTES);
	}
	for (int i = 0; i < STREAMS; i++)
		if (done[i] < fair_share / 4)
			FAIL("QP %d completed %d requests, and the average is %d", i, done[i],
			     fair_share);
}

/* Keeps its first QP alone. */
ROLE(deserter)
{
	struct connection connections[1 + DEAD_PEERS];

	open_many(fd, connections, ARRAY_SIZE(connections), new_cq(8), new_region(DEAD_BYTES));
	for (int i = 1; i <= DEAD_PEERS; i++)
		endpoint_destroy(connections[i].endpoint);
	say(fd, 0);
	idle_until_end(fd);
}

SCENARIO(dead_peers)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	double nominal = (options.retry_cnt + 1) * 4.096e-6 * (1 << options.timeout);
	struct connection connections[1 + DEAD_PEERS], *healthy = connections;
	struct peer peer = peer_start("deserter");
	struct ibv_cq *cq = new_cq(64);
	double start, posted;

	open_many(peer.fd, connections, ARRAY_SIZE(connections), cq, new_region(DEAD_BYTES));
	hear(peer.fd);
	start = posted = now_seconds();
	for (int i = 1; i <= DEAD_PEERS; i++)
		connection_post(&connections[i], IBV_WR_RDMA_WRITE, i, DEAD_BYTES);
	connection_post(healthy, IBV_WR_RDMA_WRITE, 0, sizeof(uint64_t));
	for (int reported = 0; reported < DEAD_PEERS;) {
		double now = now_seconds();
		struct ibv_wc wc;

		if (ibv_poll_cq(cq, 1, &wc) == 1) {
			CHECK_EQ(wc.status, wc.wr_id ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
			reported += !!wc.wr_id;
			if (wc.wr_id)
				continue;
			posted = now;
			connection_post(healthy, IBV_WR_RDMA_WRITE, 0, sizeof(uint64_t));
		}
		if (now > posted + 1)
			FAIL("the healthy QP's WRITE has waited for a second");
		if (now > start + 2 * nominal)
			FAIL("%d of %d dead peers were reported in twice the nominal %.2f s",
			     reported, DEAD_PEERS, nominal);
		usleep(200);
	}
}

/* Sleeps on its CQ, and says the first status that is not a success. */
ROLE(crowd_member)
{
	struct ibv_cq *cq = new_channel_cq(2 * CROWD_QPS * CROWD_ROUNDS);
	struct connection connections[CROWD_QPS];
	struct ibv_wc wc = { 0 };
	int left = 0;

	open_many(fd, connections, CROWD_QPS, cq, new_region(CROWD_BYTES));
	hear(fd);
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	for (int i = 0; i < CROWD_QPS * CROWD_ROUNDS; i++, left += 2) {
		struct connection writing = connections[i % CROWD_QPS];

		writing.remote_address += PAGE;
		connection_post(&writing, IBV_WR_RDMA_WRITE, 0, CROWD_BYTES);
		connection_post(&connections[i % CROWD_QPS], IBV_WR_ATOMIC_FETCH_AND_ADD, 0,
				sizeof(uint64_t));
	}
	while (left && !wc.status) {
		sleep_on(cq);
		CHECK_OK(ibv_req_notify_cq(cq, 0));
		while (!wc.status && ibv_poll_cq(cq, 1, &wc) == 1)
			left--;
	}
	say(fd, wc.status);
}

/* Prints "connected" and waits for a line, so that the test can make the machine busy. */
SCENARIO(crowd)
{
	struct ibv_mr *mr = new_region(PAGE + CROWD_BYTES);
	struct connection connections[CROWD_QPS];
	struct ibv_cq *cq = new_cq(8);
	struct peer members[CROWD];
	int failed = 0;

	for (int i = 0; i < CROWD; i++)
		members[i] = peer_start("crowd_member");
	for (int i = 0; i < CROWD; i++)
		open_many(members[i].fd, connections, CROWD_QPS, cq, mr);
	puts("connected");
	CHECK(getchar() != EOF);
	for (int i = 0; i < CROWD; i++)
		say(members[i].fd, 0);
	for (int i = 0; i < CROWD; i++)
		failed += hear(members[i].fd) != IBV_WC_SUCCESS;
	if (failed)
		FAIL("%d of %d senders lost a QP", failed, CROWD);
	CHECK_EQ(*(volatile uint64_t *)mr->addr, CROWD * CROWD_QPS * CROWD_ROUNDS);
}
