/* UD: finding a QP by SIDR, and multicast. */
#include "cases.h"
#include "cm.h"
#include "common/pattern.h"
#include "common/work.h"
#include "traffic.h"

/* Statuses in a SIDR_REP, and its room for a program's data. */
enum {
	SIDR_UNSUPPORTED = 1,
	SIDR_REJECTED = 2,
	SIDR_REP_ROOM = 136
};

static void sidr(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_UDP, address);
	uint8_t data[SIDR_REP_ROOM];
	struct rdma_conn_param param = { .private_data = data, .private_data_len = sizeof(data) };
	struct cm_event reply;

	CHECK_OK(rdma_connect(pair.client, NULL));
	pair.server = cm_take_request(pair.listener).is.id;
	pattern_fill(data, sizeof(data), 1);
	CHECK_OK(rdma_accept(pair.server, &param));
	reply = EVENT_OK(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED);
	pattern_check(reply.data, sizeof(data), 1);
	CHECK_EQ(reply.is.param.ud.qp_num, pair.server->qp->qp_num);
	CHECK_EQ(reply.is.param.ud.qkey, RDMA_UDP_QKEY);
	traffic_send(pair.client, &reply.is.param.ud, 2);
	traffic_receive(pair.server, 2);
	/* There is nothing to disconnect, but Linux does not object. */
	CHECK_OK(rdma_disconnect(pair.client));
}

static void sidr_reject(const char *address)
{
	struct cm_pair pair = cm_pair_prepare(RDMA_PS_UDP, address);

	CHECK_OK(rdma_connect(pair.client, NULL));
	CHECK_OK(rdma_reject(cm_take_request(pair.listener).is.id, NULL, 0));
	EVENT(pair.client->channel, RDMA_CM_EVENT_UNREACHABLE, SIDR_REJECTED);
}

static void sidr_no_listener(const char *address)
{
	struct rdma_cm_id *client = cm_client(RDMA_PS_UDP, address, 7471);

	CHECK_OK(rdma_connect(client, NULL));
	EVENT(client->channel, RDMA_CM_EVENT_UNREACHABLE, SIDR_UNSUPPORTED);
}

/* Linux joins IPv4 groups alone on RoCEv2, so these cases need an IPv4 address. */
static struct sockaddr *group_address(void)
{
	return cm_address("239.77.0.1", 0);
}

static struct rdma_cm_id *join(const char *address, struct rdma_ud_param *group)
{
	struct rdma_cm_id *id = cm_bound(RDMA_PS_UDP, address, 0);

	traffic_prepare(id);
	CHECK_OK(rdma_join_multicast(id, group_address(), NULL));
	*group = EVENT_OK(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN).is.param.ud;
	CHECK_EQ(group->qp_num, 0xffffff);
	CHECK_EQ(group->qkey, RDMA_UDP_QKEY);
	return id;
}

static void receive_once(struct rdma_cm_id *id, uint64_t seed)
{
	traffic_receive(id, seed);
	CHECK(cq_stays_empty(id->qp->recv_cq));
}

static void multicast_one_copy_each(const char *address)
{
	struct rdma_cm_id *members[3];
	struct rdma_ud_param group;

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		members[i] = join(address, &group);
	/* Attaching again changes nothing. */
	CHECK_OK(ibv_attach_mcast(members[1]->qp, &group.ah_attr.grh.dgid, 0));
	traffic_send(members[0], &group, 1);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		receive_once(members[i], 1);
}

static void multicast_leave(const char *address)
{
	struct rdma_ud_param group;
	struct rdma_cm_id *stays = join(address, &group), *leaves = join(address, &group);

	CHECK_OK(rdma_leave_multicast(leaves, group_address()));
	CHECK_FAILS(rdma_leave_multicast(leaves, group_address()), -1, EADDRNOTAVAIL);
	traffic_send(leaves, &group, 1);
	receive_once(stays, 1);
	CHECK(cq_stays_empty(leaves->qp->recv_cq));
}

static void multicast_detach(const char *address)
{
	struct rdma_ud_param group;
	struct ibv_qp *qp = join(address, &group)->qp;

	CHECK_EQ(ibv_detach_mcast(qp, &group.ah_attr.grh.dgid, 0), 0);
	CHECK_EQ(ibv_detach_mcast(qp, &group.ah_attr.grh.dgid, 0), EINVAL);
	CHECK_EQ(ibv_attach_mcast(qp, &group.ah_attr.grh.dgid, 0), 0);
	CHECK_EQ(ibv_destroy_qp(qp), EBUSY);
}

const struct cm_case datagram_cases[] = {
	{ "sidr", sidr },
	{ "sidr-reject", sidr_reject },
	{ "sidr-no-listener", sidr_no_listener },
	{ "multicast-one-copy-each", multicast_one_copy_each },
	{ "multicast-leave", multicast_leave },
	{ "multicast-detach", multicast_detach },
	{ 0 },
};
