/* Kills one peer after another, at seeded moments, and checks what its own QP sees of each. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/check.h"
#include "common/rendezvous.h"
#include "common/work.h"

#define REGION_BYTES (256 << 10)
#define IN_FLIGHT 4
#define LONGEST_LIFE_MICROSECONDS 3000
/* A QP takes a while to give up, so that many are left to do it while the killing goes on. */
#define MOURNERS 32

struct card {
	struct endpoint_address address;
	uint64_t region;
	uint32_t rkey;
};

struct side {
	struct endpoint *endpoint;
	struct ibv_mr *region;
	struct card peer;
};

static struct card card_of(const struct side *side)
{
	return (struct card){ endpoint_address(side->endpoint), (uintptr_t)side->region->addr,
			      side->region->rkey };
}

static void post(struct side *side, int count)
{
	while (count--) {
		struct ibv_sge sge = region_sge(side->region, 0, REGION_BYTES >> random() % 16);
		struct ibv_send_wr wr = work_request(
			side->endpoint, random() % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, &sge);

		work_aim(&wr, side->peer.region, side->peer.rkey);
		CHECK_OK(work_post(side->endpoint, &wr));
	}
}

static void hear(int fd, void *message, size_t size)
{
	CHECK(readable_within(fd, PATIENCE_SECONDS * 1000));
	CHECK_EQ(read(fd, message, size), size);
}

static _Noreturn void be_victim(int fd, struct card killer)
{
	struct adapter *adapter = adapter_open(NULL, 0);
	struct side side = { endpoint_create(adapter, endpoint_defaults(IBV_QPT_RC)),
			     region_create(adapter->pd, REGION_BYTES, ACCESS_ALL), killer };
	struct card card = card_of(&side);
	char go;

	endpoint_connect(side.endpoint, killer.address);
	CHECK_EQ(write(fd, &card, sizeof(card)), sizeof(card));
	hear(fd, &go, 1);
	post(&side, IN_FLIGHT);
	for (double end = now_seconds() + PATIENCE_SECONDS; now_seconds() < end;) {
		struct ibv_wc wc;

		region_destroy(region_create(adapter->pd, 1, ACCESS_ALL));
		if (ibv_poll_cq(side.endpoint->send_cq, 1, &wc) > 0)
			post(&side, 1);
	}
	FAIL("nobody killed this victim");
}

static void start_traffic(int fd, struct side *side)
{
	hear(fd, &side->peer, sizeof(side->peer));
	endpoint_connect(side->endpoint, side->peer.address);
	CHECK_EQ(write(fd, "", 1), 1);
	post(side, IN_FLIGHT);
}

/* A victim that gets no traffic dies while it is still opening the device or making its QP. */
static void kill_one(struct side *side, bool with_traffic)
{
	struct card card = card_of(side);
	int ends[2], status;
	pid_t victim;

	CHECK_OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	victim = fork();
	CHECK(victim >= 0);
	if (!victim)
		be_victim(ends[1], card);
	close(ends[1]);
	if (with_traffic)
		start_traffic(ends[0], side);
	usleep(random() % LONGEST_LIFE_MICROSECONDS);
	CHECK_OK(kill(victim, SIGKILL));
	CHECK_EQ(waitpid(victim, &status, 0), victim);
	CHECK_EQ(status, SIGKILL);
	close(ends[0]);
	if (with_traffic)
		post(side, 1);
}

static enum ibv_wc_status next_status(struct endpoint *endpoint)
{
	struct ibv_wc wc;

	WAIT_UNTIL(ibv_poll_cq(endpoint->send_cq, 1, &wc) == 1);
	return wc.status;
}

/* Some requests may succeed, but not the one that was posted after the death. */
static void mourn(struct side *side)
{
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	int left = side->peer.region ? IN_FLIGHT + 1 : 0;

	for (; left && status == IBV_WC_SUCCESS; left--)
		status = next_status(side->endpoint);
	if (side->peer.region)
		CHECK_EQ(status, IBV_WC_RETRY_EXC_ERR);
	while (left--)
		CHECK_EQ(next_status(side->endpoint), IBV_WC_WR_FLUSH_ERR);
	endpoint_destroy(side->endpoint);
}

int main(int argc, char **argv)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct side sides[MOURNERS];
	struct adapter *adapter;
	struct ibv_mr *region;
	int kills;

	if (argc != 3)
		FAIL("usage: killer KILLS SEED");
	kills = atoi(argv[1]);
	srandom(atoi(argv[2]));
	adapter = adapter_open(NULL, 0);
	region = region_create(adapter->pd, REGION_BYTES, ACCESS_ALL);
	options.timeout = 12;
	options.retry_cnt = 2;
	for (int turn = 0; turn < kills + MOURNERS; turn++) {
		struct side *side = &sides[turn % MOURNERS];

		check_context("turn %d", turn);
		if (turn >= MOURNERS)
			mourn(side);
		if (turn >= kills)
			continue;
		*side = (struct side){ .endpoint = endpoint_create(adapter, options),
				       .region = region };
		kill_one(side, random() % 4);
	}
	region_destroy(region);
	adapter_close(adapter);
	printf("killed %d\n", kills);
	return 0;
}
