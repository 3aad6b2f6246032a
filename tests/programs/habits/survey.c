/* What a device reports, and what it then accepts and refuses. */
#include <stdio.h>

#include "habits.h"

static struct adapter *adapter;
static struct ibv_device_attr_ex device;
static struct ibv_cq *cq;

static void show(const char *name, long long value)
{
	printf("%s=%lld\n", name, value);
}

#define SHOW_FIELD(field) show(#field, device.orig_attr.field)

static void show_reported(void)
{
	struct ibv_port_attr port;

	CHECK_OK(ibv_query_port(adapter->context, ADAPTER_PORT, &port));
	SHOW_FIELD(max_qp);
	SHOW_FIELD(max_qp_wr);
	SHOW_FIELD(max_sge);
	SHOW_FIELD(max_cq);
	SHOW_FIELD(max_cqe);
	SHOW_FIELD(max_mr);
	SHOW_FIELD(max_mw);
	SHOW_FIELD(max_pd);
	SHOW_FIELD(max_ah);
	SHOW_FIELD(max_qp_rd_atom);
	SHOW_FIELD(max_qp_init_rd_atom);
	SHOW_FIELD(max_srq);
	SHOW_FIELD(max_srq_wr);
	SHOW_FIELD(max_srq_sge);
	show("max_msg_sz", port.max_msg_sz);
	show("reports_srq", device.orig_attr.max_srq > 0);
	show("reports_atomics", device.orig_attr.atomic_cap != IBV_ATOMIC_NONE);
	show("reports_multicast", device.orig_attr.max_mcast_grp > 0);
	show("reports_windows", !!(device.orig_attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW));
	show("reports_xrc", !!(device.orig_attr.device_cap_flags & IBV_DEVICE_XRC));
	show("reports_on_demand", !!(device.odp_caps.general_caps & IBV_ODP_SUPPORT));
	show("reports_timestamps", !!device.completion_timestamp_mask);
}

static struct ibv_qp *create_qp(enum ibv_qp_type type, struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = *cap, .qp_type = type
	};
	struct ibv_qp *qp = ibv_create_qp(adapter->pd, &attr);

	*cap = attr.cap;
	return qp;
}

/* These return the errno value. */
static int try_qp(enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	struct ibv_qp *qp = create_qp(type, &cap);

	return qp ? ibv_destroy_qp(qp) : errno;
}

static int try_cq(int entries)
{
	struct ibv_cq *other = ibv_create_cq(adapter->context, entries, NULL, NULL, 0);

	return other ? ibv_destroy_cq(other) : errno;
}

static int try_srq(uint32_t depth, uint32_t max_sge)
{
	struct ibv_srq_init_attr attr = { .attr = { depth, max_sge, 0 } };
	struct ibv_srq *srq = ibv_create_srq(adapter->pd, &attr);

	return srq ? ibv_destroy_srq(srq) : errno;
}

/* An RC QP in INIT, whose peer is itself. */
static struct endpoint looped_endpoint(void)
{
	struct endpoint endpoint = { .adapter = adapter, .options = endpoint_defaults(IBV_QPT_RC) };

	endpoint.qp = NOT_NULL(create_qp(IBV_QPT_RC, &(struct ibv_qp_cap){ 1, 1, 1, 1, 0 }));
	endpoint.peer = endpoint_address(&endpoint);
	endpoint.options.max_rd_atomic = endpoint.options.max_dest_rd_atomic = 1;
	endpoint_move(&endpoint, IBV_QPS_INIT);
	return endpoint;
}

static int try_rd_atomic(int incoming, int outgoing)
{
	struct endpoint endpoint = looped_endpoint();
	struct ibv_qp_attr attr;
	int error = 0;

	endpoint.options.max_dest_rd_atomic = incoming;
	endpoint.options.max_rd_atomic = outgoing;
	for (int state = IBV_QPS_RTR; !error && state <= IBV_QPS_RTS; state++) {
		int mask = endpoint_transition(&endpoint, state, &attr);

		error = ibv_modify_qp(endpoint.qp, &attr, mask);
	}
	CHECK_OK(ibv_destroy_qp(endpoint.qp));
	return error;
}

static void show_sizes(const char *prefix, int excess)
{
	const struct ibv_device_attr *attr = &device.orig_attr;
	uint32_t depth = attr->max_qp_wr + excess, sges = attr->max_sge + excess;
	int reads = attr->max_qp_rd_atom + excess;
	const struct {
		const char *name;
		int error;
	} tries[] = {
		{ "send_wr", try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ depth, 1, 1, 1, 0 }) },
		{ "recv_wr", try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ 1, depth, 1, 1, 0 }) },
		{ "send_sge", try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ 1, 1, sges, 1, 0 }) },
		{ "recv_sge", try_qp(IBV_QPT_RC, (struct ibv_qp_cap){ 1, 1, 1, sges, 0 }) },
		{ "cqe", try_cq(attr->max_cqe + excess) },
		{ "rd_atomic", try_rd_atomic(1, reads) },
		{ "dest_rd_atomic", try_rd_atomic(reads, 1) },
		{ "srq_wr", attr->max_srq ? try_srq(attr->max_srq_wr + excess, 1) : -1 },
		{ "srq_sge", attr->max_srq ? try_srq(1, attr->max_srq_sge + excess) : -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++)
		if (tries[i].error >= 0)
			printf("%s_%s=%d\n", prefix, tries[i].name, tries[i].error);
}

static uint32_t most_inline(enum ibv_qp_type type)
{
	uint32_t most = 0;

	for (uint32_t bit = 2048; bit; bit /= 2)
		if (!try_qp(type, (struct ibv_qp_cap){ 1, 1, 1, 1, most | bit }))
			most |= bit;
	return most;
}

/* Rounding up must not give more than the limits. */
static void show_granted(void)
{
	const struct ibv_device_attr *attr = &device.orig_attr;
	struct ibv_qp_cap cap = { attr->max_qp_wr, attr->max_qp_wr, attr->max_sge, 1, 0 };
	struct ibv_cq *largest =
		NOT_NULL(ibv_create_cq(adapter->context, attr->max_cqe, NULL, NULL, 0));

	CHECK_OK(ibv_destroy_qp(NOT_NULL(create_qp(IBV_QPT_RC, &cap))));
	show("granted_send_wr", cap.max_send_wr);
	show("granted_recv_wr", cap.max_recv_wr);
	show("granted_inline", cap.max_inline_data);
	show("granted_cqe", largest->cqe);
	CHECK_OK(ibv_destroy_cq(largest));
}

/* Returns the errno value of the post, or else the completion's status. */
static int try_request(enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_mr *mr = region_create(adapter->pd, BUFFER_BYTES, ACCESS_ALL);
	struct endpoint endpoint = looped_endpoint();
	struct ibv_sge sge = region_sge(mr, 0, length);
	struct ibv_send_wr wr = work_request(&endpoint, opcode, &sge);
	struct ibv_wc wc = { 0 };
	int error;

	endpoint_connect(&endpoint, endpoint.peer);
	work_aim(&wr, (uintptr_t)region_at(mr, 8), mr->rkey);
	error = work_post(&endpoint, &wr);
	if (!error)
		WAIT_UNTIL(ibv_poll_cq(cq, 1, &wc));
	CHECK_OK(ibv_destroy_qp(endpoint.qp));
	region_destroy(mr);
	return error ? error : (int)wc.status;
}

static bool can_multicast(void)
{
	struct ibv_qp *qp = create_qp(IBV_QPT_UD, &(struct ibv_qp_cap){ 1, 1, 1, 1, 0 });
	union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 1, 1 } };

	return qp && !ibv_attach_mcast(qp, &group, 0) && !ibv_detach_mcast(qp, &group, 0);
}

static void show_features(void)
{
	struct ibv_qp_cap small = { 1, 1, 1, 1, 0 };
	struct ibv_qp_init_attr_ex extended = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = small,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = adapter->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	show("has_uc", !try_qp(IBV_QPT_UC, small));
	show("has_ud", !try_qp(IBV_QPT_UD, small));
	show("has_multicast", can_multicast());
	show("has_srq", !try_srq(1, 1));
	show("has_atomics", !try_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 8));
	show("has_windows", !!ibv_alloc_mw(adapter->pd, IBV_MW_TYPE_1));
	show("has_on_demand", !!ibv_reg_mr(adapter->pd, pages_map(BUFFER_BYTES), BUFFER_BYTES,
					   IBV_ACCESS_ON_DEMAND));
	show("has_extended_qp", !!ibv_create_qp_ex(adapter->context, &extended));
	show("has_extended_cq",
	     !!ibv_create_cq_ex(adapter->context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 }));
	show("has_resize_cq", !ibv_resize_cq(cq, 2));
}

static void start(void)
{
	adapter = adapter_open(NULL, find_ipv4_gid());
	cq = NOT_NULL(ibv_create_cq(adapter->context, 1, NULL, NULL, 0));
}

void exhaust_qps(void)
{
	int count = 0;

	start();
	while (create_qp(IBV_QPT_RC, &(struct ibv_qp_cap){ 1, 1, 1, 1, 0 }))
		count++;
	show("errno", errno);
	show("qps", count);
}

void survey(bool largest)
{
	struct ibv_port_attr port;

	start();
	CHECK_OK(ibv_query_device_ex(adapter->context, NULL, &device));
	CHECK_OK(ibv_query_port(adapter->context, ADAPTER_PORT, &port));
	show_reported();
	show_sizes("beyond", 1);
	show("inline", most_inline(IBV_QPT_RC));
	show("ud_inline", most_inline(IBV_QPT_UD));
	show_features();
	if (!largest)
		return;
	show_sizes("largest", 0);
	show_granted();
	show("long_message", try_request(IBV_WR_RDMA_WRITE, port.max_msg_sz + 1));
}
