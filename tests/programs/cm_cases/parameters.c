/* What the handshake carries: private data, QP parameters and options. */
#include "cases.h"
#include "cm.h"
#include "common/adapter.h"
#include "common/pattern.h"
#include "traffic.h"

/* The room for a program's data in each message. */
enum {
	REQ_ROOM = 56,
	REP_ROOM = 196,
	REJ_ROOM = 148
};

static struct rdma_conn_param *with_data(uint8_t length)
{
	static struct rdma_conn_param param;
	static uint8_t data[UINT8_MAX];

	pattern_fill(data, length, length);
	param = (struct rdma_conn_param){ .private_data = data, .private_data_len = length };
	return &param;
}

/* The length is not on the wire: the receiver gets the whole field, padded with zeroes. */
static void check_data(struct cm_event event, uint8_t length, uint8_t room)
{
	CHECK_EQ(event.is.param.conn.private_data_len, room);
	pattern_check(event.data, length, length);
	filler_check(event.data + length, room - length, 0);
}

static void exchange_data(const char *address, uint8_t request_length, uint8_t reply_length)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);
	struct cm_event request;

	CHECK_OK(rdma_connect(pair.client, with_data(request_length)));
	request = cm_take_request(pair.listener);
	check_data(request, request_length, REQ_ROOM);
	CHECK_OK(rdma_accept(request.is.id, with_data(reply_length)));
	check_data(EVENT_OK(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED), reply_length,
		   REP_ROOM);
}

static void private_data(const char *address)
{
	exchange_data(address, REQ_ROOM, REP_ROOM);
	exchange_data(address, 5, 9);
}

static void private_data_too_long(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);

	CHECK_FAILS(rdma_connect(pair.client, with_data(REQ_ROOM + 1)), -1, EINVAL);
	CHECK_OK(rdma_connect(pair.client, NULL));
	pair.server = cm_take_request(pair.listener).is.id;
	CHECK_FAILS(rdma_accept(pair.server, with_data(REP_ROOM + 1)), -1, EINVAL);
	EVENT(pair.client->channel, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
}

static void reject(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);

	CHECK_OK(rdma_connect(pair.client, NULL));
	pair.server = cm_take_request(pair.listener).is.id;
	CHECK_OK(rdma_reject(pair.server, with_data(20)->private_data, 20));
	check_data(EVENT(pair.client->channel, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER), 20,
		   REJ_ROOM);
}

/* Each end chooses its own READ depths and its peer's RNR count; the client, both retry counts. */
static void check_qp(struct rdma_cm_id *id, const struct rdma_conn_param *own,
		     const struct rdma_conn_param *peer, uint8_t retry_count)
{
	struct ibv_qp_attr attr = traffic_query(id);

	CHECK_EQ(attr.max_rd_atomic, own->initiator_depth);
	CHECK_EQ(attr.max_dest_rd_atomic, own->responder_resources);
	CHECK_EQ(attr.rnr_retry, peer->rnr_retry_count);
	CHECK_EQ(attr.retry_cnt, retry_count);
}

static void qp_parameters(const char *address)
{
	struct rdma_conn_param asked = { .responder_resources = 8,
					 .initiator_depth = 4,
					 .retry_count = 5,
					 .rnr_retry_count = 3 };
	struct rdma_conn_param granted = { .responder_resources = 2,
					   .initiator_depth = 1,
					   .rnr_retry_count = 6 };
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);
	struct rdma_cm_event request;

	CHECK_OK(rdma_connect(pair.client, &asked));
	request = cm_take_request(pair.listener).is;
	CHECK_EQ(request.param.conn.responder_resources, asked.initiator_depth);
	CHECK_EQ(request.param.conn.initiator_depth, asked.responder_resources);
	CHECK_EQ(request.param.conn.retry_count, asked.retry_count);
	CHECK_EQ(request.param.conn.rnr_retry_count, asked.rnr_retry_count);
	CHECK_EQ(request.param.conn.qp_num, pair.client->qp->qp_num);
	CHECK_OK(rdma_accept(request.id, &granted));
	EVENT_OK(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED);

	/* The client settles for what the server granted. */
	asked.initiator_depth = granted.responder_resources;
	asked.responder_resources = granted.initiator_depth;
	check_qp(pair.client, &asked, &granted, asked.retry_count);
	check_qp(request.id, &granted, &asked, asked.retry_count);
}

static void path(const char *address)
{
	struct cm_pair pair = cm_pair_connect(address);
	struct ibv_qp_attr client = traffic_query(pair.client), server = traffic_query(pair.server);
	struct ibv_port_attr port;

	CHECK_OK(ibv_query_port(pair.client->verbs, ADAPTER_PORT, &port));
	CHECK_EQ(client.path_mtu, port.active_mtu);
	CHECK_EQ(server.path_mtu, port.active_mtu);
	CHECK_EQ(client.timeout, 17);
	CHECK_EQ(server.timeout, 17);
	CHECK(client.ah_attr.grh.flow_label != 0);
	CHECK_EQ(server.ah_attr.grh.flow_label, client.ah_attr.grh.flow_label);
}

static void options(const char *address)
{
	enum {
		TOS = 0x68,
		ACK_TIMEOUT = 19
	};
	struct cm_pair pair = { cm_listener(RDMA_PS_TCP, address, 0), cm_create(RDMA_PS_TCP),
				NULL };

	CHECK_OK(cm_set_option(pair.client, RDMA_OPTION_ID_TOS, TOS));
	CHECK_OK(cm_set_option(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, ACK_TIMEOUT));
	cm_resolve(pair.client, address, cm_port(pair.listener));
	traffic_prepare(pair.client);
	CHECK_OK(rdma_connect(pair.client, NULL));
	cm_pair_accept(&pair);
	CHECK_EQ(traffic_query(pair.client).timeout, ACK_TIMEOUT);
	CHECK_EQ(traffic_query(pair.client).ah_attr.grh.traffic_class, TOS);
	CHECK_EQ(traffic_query(pair.server).ah_attr.grh.traffic_class, TOS);
}

static void out_of_range(const char *address)
{
	struct rdma_conn_param wild = { .responder_resources = RDMA_MAX_RESP_RES,
					.initiator_depth = RDMA_MAX_INIT_DEPTH,
					.flow_control = 200,
					.retry_count = 10,
					.rnr_retry_count = 248 };
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_TCP, address);
	struct rdma_cm_id *ends[2] = { pair.client };

	CHECK_OK(cm_set_option(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, 40));
	CHECK_OK(rdma_connect(pair.client, &wild));
	ends[1] = cm_take_request(pair.listener).is.id;
	CHECK_OK(rdma_accept(ends[1], &wild));
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		EVENT_OK(ends[i]->channel, RDMA_CM_EVENT_ESTABLISHED);
		CHECK_EQ(traffic_query(ends[i]).retry_cnt, 7);
		CHECK_EQ(traffic_query(ends[i]).rnr_retry, 7);
		CHECK_EQ(traffic_query(ends[i]).timeout, 31);
	}
	traffic_both_ways(ends[0], ends[1]);
}

static void bad_options(const char *address)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);
	int wide = 0;

	CHECK_FAILS(cm_set_option(id, 99, 1), -1, ENOSYS);
	CHECK_FAILS(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &wide, sizeof(wide)),
		    -1, EINVAL);
	CHECK_FAILS(cm_set_option(cm_create(RDMA_PS_UDP), RDMA_OPTION_ID_ACK_TIMEOUT, 14), -1,
		    EINVAL);
	CHECK_FAILS(cm_set_option(cm_listener(RDMA_PS_TCP, address, 0), RDMA_OPTION_ID_AFONLY, 1),
		    -1, EINVAL);
}

const struct cm_case parameter_cases[] = {
	{ "private-data", private_data },
	{ "private-data-too-long", private_data_too_long },
	{ "reject", reject },
	{ "qp-parameters", qp_parameters },
	{ "path", path },
	{ "options", options },
	{ "out-of-range", out_of_range },
	{ "bad-options", bad_options },
	{ 0 },
};
