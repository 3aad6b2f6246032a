/* The ways in which a connection begins and ends. */
#include "cases.h"
#include "cm.h"
#include "common/rendezvous.h"
#include "common/work.h"
#include "traffic.h"

/* Longer than the REQ's retries last, so only an MRA keeps the client waiting. */
#define SLOW_ACCEPT_SECONDS 10

static void check_mirrored(struct rdma_cm_id *one, struct rdma_cm_id *other)
{
	CHECK_EQ(rdma_get_dst_port(one), rdma_get_src_port(other));
	CHECK_EQ(traffic_query(one).dest_qp_num, other->qp->qp_num);
	CHECK_EQ(traffic_query(one).qp_state, IBV_QPS_RTS);
}

static void establish(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);

	check_mirrored(pair.client, pair.server);
	check_mirrored(pair.server, pair.client);
	traffic_both_ways(pair.client, pair.server);
}

static void hang_up(struct rdma_cm_id *first, struct rdma_cm_id *second)
{
	CHECK_OK(rdma_disconnect(first));
	COMPLETION(first->qp->recv_cq, IBV_WC_WR_FLUSH_ERR);
	EVENT_OK(second->channel, RDMA_CM_EVENT_DISCONNECTED);
	CHECK_OK(rdma_disconnect(second));
	EVENT_OK(first->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void server_disconnects(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);

	hang_up(pair.server, pair.client);
}

static void time_wait(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);

	hang_up(pair.client, pair.server);
	EVENT_OK(pair.client->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	EVENT_OK(pair.server->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

static void both_disconnect(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);

	CHECK_OK(rdma_disconnect(pair.client));
	CHECK_OK(rdma_disconnect(pair.server));
	EVENT_OK(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	EVENT_OK(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void destroy_connected(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);

	rdma_destroy_qp(pair.client);
	CHECK_OK(rdma_destroy_id(pair.client));
	EVENT_OK(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void listener_destroyed(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);

	CHECK_OK(rdma_connect(pair.client, NULL));
	CHECK(readable_within(pair.listener->channel->fd, PATIENCE_SECONDS * 1000));
	CHECK_OK(rdma_destroy_id(pair.listener));
	EVENT(pair.client->channel, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
}

static void no_listener(const char *address)
{
	role_rejected(address, 1);
}

static void out_of_order(const char *address)
{
	struct rdma_cm_id *id = cm_bound(RDMA_PS_TCP, address, 0);

	CHECK_FAILS(rdma_resolve_route(id, 1000), -1, EINVAL);
	CHECK_FAILS(rdma_connect(id, NULL), -1, EINVAL);
	CHECK_FAILS(rdma_disconnect(id), -1, EINVAL);
}

/* A request beyond the backlog is not rejected: it is dropped, and its retry gets in. */
static void backlog(const char *address)
{
	struct rdma_cm_id *listener = cm_bound(RDMA_PS_TCP, address, 0);
	struct cm_pair pairs[2];

	CHECK_OK(rdma_listen(listener, 1));
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		pairs[i] = (struct cm_pair){ listener, NULL, NULL };
		pairs[i].client = cm_client(RDMA_PS_TCP, address, cm_port(listener));
		CHECK_OK(rdma_connect(pairs[i].client, NULL));
		CHECK(!readable_within(pairs[i].client->channel->fd, CM_SETTLE_MS));
	}
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		pairs[i].server = cm_take_request(listener).is.id;
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		cm_pair_accept(&pairs[i]);
		traffic_both_ways(pairs[i].client, pairs[i].server);
	}
}

static void slow_accept(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);

	CHECK_OK(rdma_connect(pair.client, NULL));
	pair.server = cm_take_request(pair.listener).is.id;
	CHECK(!readable_within(pair.client->channel->fd, SLOW_ACCEPT_SECONDS * 1000));
	/* Repeats of the REQ must not have become new requests. */
	CHECK(!readable_within(pair.listener->channel->fd, 0));
	cm_pair_accept(&pair);
	traffic_both_ways(pair.client, pair.server);
}

static void move_external(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	CHECK_OK(rdma_init_qp_attr(id, &attr, &mask));
	CHECK_OK(ibv_modify_qp(qp, &attr, mask));
}

static void external_qp(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);
	struct ibv_qp *qp = pair.client->qp;
	struct rdma_conn_param param = { .qp_num = qp->qp_num, .retry_count = 7 };

	/* librdmacm leaves the QP's states and the RTU to the caller when the id has no QP. */
	pair.client->qp = NULL;
	CHECK_OK(rdma_connect(pair.client, &param));
	pair.server = cm_take_request(pair.listener).is.id;
	CHECK_OK(rdma_accept(pair.server, NULL));
	EVENT_OK(pair.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		move_external(pair.client, qp, state);
	CHECK(!readable_within(pair.server->channel->fd, CM_SETTLE_MS));
	CHECK_OK(rdma_establish(pair.client));
	EVENT_OK(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED);
	pair.client->qp = qp;
	traffic_both_ways(pair.client, pair.server);
}

const struct cm_case connect_cases[] = {
	{ "establish", establish },
	{ "server-disconnects", server_disconnects },
	{ "both-disconnect", both_disconnect },
	{ "time-wait", time_wait },
	{ "destroy-connected", destroy_connected },
	{ "listener-destroyed", listener_destroyed },
	{ "no-listener", no_listener },
	{ "out-of-order", out_of_order },
	{ "backlog", backlog },
	{ "slow-accept", slow_accept },
	{ "external-qp", external_qp },
	{ 0 },
};
