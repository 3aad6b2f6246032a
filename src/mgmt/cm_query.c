#include "mgmt/cm_query.h"

#include <infiniband/sa.h>

#include "mgmt/cm_route.h"
#include "wire/packet.h"

#define SELECTOR_EXACTLY 2
#define SELECTOR_SHIFT 6
#define RATE_100_GBPS 16

static bool has_path(const struct cm_id *id)
{
	return id->state >= CM_ROUTE_RESOLVED && id->state != CM_LISTENING;
}

static uint8_t packet_life_time(const struct cm_id *id)
{
	return id->connection.ack_timeout ? id->connection.ack_timeout - 1 : 0;
}

void cm_query_route(const struct cm *cm, const struct cm_id *id,
		    struct rdma_ucm_query_route_resp *out)
{
	struct ib_user_path_rec *path = &out->ib_route[0];

	out->src_addr = id->source.v6;
	out->dst_addr = id->destination.v6;
	if (id->device < 0)
		return;
	out->node_guid = cm->state->devices[id->device].guid;
	out->ibdev_index = device_netlink_index(cm->state, id->device);
	out->port_num = PORT_NUMBER;
	out->num_paths = has_path(id);
	*path = (struct ib_user_path_rec){ .flow_label = htobe32(id->flow.label),
					   .reversible = 1,
					   .mtu = id->connection.mtu,
					   .pkey = DEFAULT_PKEY,
					   .hop_limit = id->flow.hop_limit,
					   .traffic_class = id->flow.traffic_class,
					   .numb_path = 1,
					   .mtu_selector = SELECTOR_EXACTLY,
					   .rate_selector = SELECTOR_EXACTLY,
					   .rate = RATE_100_GBPS,
					   .packet_life_time_selector = SELECTOR_EXACTLY,
					   .packet_life_time = packet_life_time(id) };
	memcpy(path->sgid, &id->flow.sgid, sizeof(path->sgid));
	memcpy(path->dgid, &id->flow.dgid, sizeof(path->dgid));
}

static void describe_device(const struct cm *cm, const struct cm_id *id,
			    struct rdma_ucm_query_addr_resp *out)
{
	if (id->device < 0)
		return;
	out->node_guid = cm->state->devices[id->device].guid;
	out->ibdev_index = device_netlink_index(cm->state, id->device);
	out->port_num = PORT_NUMBER;
	out->pkey = htobe16(DEFAULT_PKEY);
}

/* Returns the length. Binding gives the destination its family, even while it has no address. */
static uint16_t put_address(const union ip_address *address, sa_family_t family,
			    struct __kernel_sockaddr_storage *out)
{
	uint16_t length = cm_address_size(family);

	memcpy(out, address, length);
	out->ss_family = family;
	return length;
}

void cm_query_addresses(const struct cm *cm, const struct cm_id *id,
			struct rdma_ucm_query_addr_resp *out)
{
	describe_device(cm, id, out);
	out->src_size = put_address(&id->source, id->source.any.sa_family, &out->src_addr);
	out->dst_size = put_address(&id->destination, id->source.any.sa_family, &out->dst_addr);
}

static uint16_t put_gid(const struct cm_id *id, const union ibv_gid *gid,
			const union ip_address *address, struct __kernel_sockaddr_storage *out)
{
	struct cm_sockaddr_ib result = { .family = AF_IB,
					 .service_id = htobe64(cm_service_id(id, address)) };

	if (id->device >= 0) {
		result.pkey = htobe16(DEFAULT_PKEY);
		result.gid = *gid;
	}
	memcpy(out, &result, sizeof(result));
	return sizeof(result);
}

void cm_query_gids(const struct cm *cm, const struct cm_id *id,
		   struct rdma_ucm_query_addr_resp *out)
{
	describe_device(cm, id, out);
	out->src_size = put_gid(id, &id->flow.sgid, &id->source, &out->src_addr);
	out->dst_size = put_gid(id, &id->flow.dgid, &id->destination, &out->dst_addr);
}

size_t cm_query_path(const struct cm_id *id, struct rdma_ucm_query_path_resp *out, size_t room)
{
	const uint8_t exactly = SELECTOR_EXACTLY << SELECTOR_SHIFT;
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .dgid = id->flow.dgid,
			  .sgid = id->flow.sgid,
			  .flowlabel_hoplimit = htobe32(id->flow.label << 8 | id->flow.hop_limit),
			  .tclass = id->flow.traffic_class,
			  .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
			  .pkey = htobe16(DEFAULT_PKEY),
			  .mtu = exactly | id->connection.mtu,
			  .rate = exactly | RATE_100_GBPS,
			  .packetlifetime = exactly | packet_life_time(id) }
	};

	out->num_paths = has_path(id);
	if (!out->num_paths || room < sizeof(*out) + sizeof(data))
		return sizeof(*out);
	memcpy(out->path_data, &data, sizeof(data));
	return sizeof(*out) + sizeof(data);
}

static int connected_qp_attr(const struct cm *cm, const struct cm_id *id,
			     struct ib_uverbs_qp_attr *out)
{
	const struct cm_connection *connection = &id->connection;
	bool reliable = id->qp_type != IBV_QPT_UC;
	bool responds = reliable && id->qp_type != IBV_QPT_XRC_SEND;
	bool requests = reliable && id->qp_type != IBV_QPT_XRC_RECV;

	if (id->state <= CM_REQUEST_SENT || id->state > CM_ESTABLISHED)
		return -EINVAL;
	if (out->qp_state == IBV_QPS_RTR) {
		out->qp_attr_mask =
			IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN |
			(responds ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
		out->ah_attr = cm_address_vector(cm, id, &id->flow.dgid);
		out->path_mtu = connection->mtu;
		out->dest_qp_num = connection->remote_qpn;
		out->rq_psn = connection->rq_psn;
		out->max_dest_rd_atomic = min_u64(connection->responder_resources, MAX_RD_ATOMIC);
		return 0;
	}
	out->qp_attr_mask =
		IBV_QP_STATE | IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT : 0) |
		(requests ? IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
	out->sq_psn = connection->sq_psn;
	out->timeout = connection->ack_timeout;
	out->retry_cnt = connection->retry_count;
	out->rnr_retry = connection->rnr_retry_count;
	out->max_rd_atomic = min_u64(connection->initiator_depth, MAX_RD_ATOMIC);
	return out->qp_state == IBV_QPS_RTS ? 0 : -EINVAL;
}

int cm_query_qp_attr(const struct cm *cm, const struct cm_id *id, uint32_t state,
		     struct ib_uverbs_qp_attr *out)
{
	out->qp_state = state;
	if (id->device < 0 || out->qp_state > IBV_QPS_ERR)
		return -EINVAL;
	if (out->qp_state != IBV_QPS_INIT && !cm_is_datagram(id))
		return connected_qp_attr(cm, id, out);
	out->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			    (cm_is_datagram(id) ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	out->port_num = PORT_NUMBER;
	out->qkey = id->qkey;
	if (id->state >= CM_REQUEST_SENT)
		out->qp_access_flags = IBV_ACCESS_REMOTE_WRITE |
				       (id->connection.responder_resources
						? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC
						: 0);
	return 0;
}

static uint8_t kernel_state(const struct cm_id *id)
{
	enum {
		IDLE,
		ADDR_QUERY,
		ADDR_RESOLVED,
		ROUTE_RESOLVED = 4,
		CONNECT,
		DISCONNECT,
		ADDR_BOUND,
		LISTEN
	};
	static const uint8_t unconnected[] = { [CM_IDLE] = IDLE,
					       [CM_ADDRESS_BOUND] = ADDR_BOUND,
					       [CM_ADDRESS_QUERY] = ADDR_QUERY,
					       [CM_ADDRESS_RESOLVED] = ADDR_RESOLVED,
					       [CM_ROUTE_RESOLVED] = ROUTE_RESOLVED,
					       [CM_LISTENING] = LISTEN };

	if (id->state <= CM_LISTENING)
		return unconnected[id->state];
	return id->state <= CM_DISCONNECT_SENT ? CONNECT : DISCONNECT;
}

/* A listener without a device listens on all of them. */
static bool is_on_device(const struct cm *cm, const struct cm_id *id, unsigned int device)
{
	return id->channel && id->host == cm->state->devices[device].host &&
	       id->state != CM_MEMBERSHIP &&
	       (id->device < 0 ? id->state == CM_LISTENING : id->device == (int)device);
}

bool cm_next_summary(const struct cm *cm, unsigned int device, uint32_t first,
		     struct cm_id_summary *summary)
{
	for (uint32_t handle = first; handle < cm->handles_used; handle++) {
		const struct cm_id *id = cm->ids[handle];

		if (!id || !is_on_device(cm, id, device))
			continue;
		*summary = (struct cm_id_summary){ .handle = handle,
						   .process = id->channel->process,
						   .qpn = id->connection.local_qpn,
						   .port_space = id->port_space,
						   .qp_type = id->qp_type,
						   .state = kernel_state(id),
						   .source = id->source,
						   .destination = id->destination };
		summary->destination.any.sa_family = id->source.any.sa_family;
		return true;
	}
	return false;
}
