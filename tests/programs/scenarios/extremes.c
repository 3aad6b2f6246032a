/* Unwise or extreme use, which adapters accept. */
#include "connection.h"

#define MESSAGE_BYTES (5 * PAGE + 1)
#define MANY_QPS 70000

static struct connection connect_unwisely(int fd)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	if (setting_is("attribute", "path_mtu")) {
		CHECK(the_adapter()->mtu < IBV_MTU_4096);
		the_adapter()->mtu = IBV_MTU_4096;
	} else if (setting_is("attribute", "retry_cnt")) {
		options.retry_cnt = setting("value");
	} else {
		options.rnr_retry = setting("value");
	}
	return connection_open(fd, options, new_region(MESSAGE_BYTES));
}

/* As on an adapter, a packet that the port's MTU does not hold is lost. */
static uint32_t unwise_bytes(void)
{
	return setting_is("attribute", "path_mtu") ? 1024 : MESSAGE_BYTES;
}

ROLE(unwise_peer)
{
	struct connection connection = connect_unwisely(fd);

	connection_receive(&connection, 0, unwise_bytes());
	say(fd, 0);
	CHECK_EQ(SUCCESS(connection.endpoint->recv_cq).byte_len, unwise_bytes());
	pattern_check(connection.mr->addr, unwise_bytes(), 1);
	say(fd, 0);
	idle_until_end(fd);
}

/* Settings: attribute=path_mtu, or attribute=retry_cnt|rnr_retry and value=N. */
SCENARIO(unwise_attribute)
{
	struct peer peer = peer_start("unwise_peer");
	struct connection connection = connect_unwisely(peer.fd);
	void *data = connection.mr->addr;

	hear(peer.fd);
	pattern_fill(data, unwise_bytes(), 1);
	connection_perform(&connection, IBV_WR_SEND, unwise_bytes());
	hear(peer.fd);
	pattern_fill(data, unwise_bytes(), 2);
	connection_perform(&connection, IBV_WR_RDMA_WRITE, unwise_bytes());
	pattern_fill(data, unwise_bytes(), 3);
	connection_perform(&connection, IBV_WR_RDMA_READ, unwise_bytes());
	pattern_check(data, unwise_bytes(), 2);
}

/* The last round's queues fit none of the places that the others left. */
SCENARIO(many_qps_again)
{
	static const uint32_t depths[] = { 4, 4, 40 };
	static struct ibv_qp *qps[MANY_QPS];
	struct ibv_cq *cq = new_cq(8);
	struct connection last;

	for (size_t round = 0; round < ARRAY_SIZE(depths); round++) {
		for (int i = 0; i < MANY_QPS; i++) {
			struct ibv_qp_init_attr attr = { .send_cq = cq,
							 .recv_cq = cq,
							 .cap = { depths[round], depths[round], 1,
								  1, 0 },
							 .qp_type = IBV_QPT_RC };

			qps[i] = ibv_create_qp(the_adapter()->pd, &attr);
			if (!qps[i])
				FAIL("round %zu ended after %d QPs", round, i);
		}
		for (int i = 0; i < MANY_QPS; i++)
			CHECK_OK(ibv_destroy_qp(qps[i]));
	}
	last = connection_to_itself(options_on(IBV_QPT_RC, cq));
	connection_perform(&last, IBV_WR_RDMA_WRITE, PAGE);
}
