/*
 * Runs under a rule call=NAME,errno=EPROTO,count=1 for every call. Each must fail once, by its own
 * convention. Where it has an effect, the second try then shows that the first had none.
 */
#include <arpa/inet.h>
#include <rdma/rdma_verbs.h>

#include "common/check.h"
#include "common/work.h"

#define FAILS(call, result) ({ CHECK_FAILS(call, result, EPROTO); })
#define MADE(call) (FAILS(call, NULL), NOT_NULL(call))
#define VERB(call) (FAILS(call, EPROTO), CHECK_OK(call))
#define CM(call) (FAILS(call, -1), CHECK_OK(call))

static struct adapter adapter = { .mtu = IBV_MTU_1024 };
static char buffer[64];

static void open_and_query(void)
{
	struct ibv_device_attr_ex device;
	struct ibv_gid_entry gids[64];
	struct ibv_context *context;
	struct ibv_port_attr port;
	struct ibv_device **list;
	__be16 pkey;

	FAILS(ibv_fork_init(), EPROTO);
	list = MADE(ibv_get_device_list(NULL));
	context = adapter.context = MADE(ibv_open_device(list[0]));
	ibv_free_device_list(list);
	VERB(ibv_query_device(context, &device.orig_attr));
	VERB(ibv_query_device_ex(context, NULL, &device));
	VERB(ibv_query_port(context, ADAPTER_PORT, &port));
	CM(ibv_query_gid(context, ADAPTER_PORT, 0, &adapter.gid));
	VERB(ibv_query_gid_ex(context, ADAPTER_PORT, 0, gids, 0));
	FAILS(ibv_query_gid_table(context, gids, ARRAY_SIZE(gids), 0), -EPROTO);
	CM(ibv_query_pkey(context, ADAPTER_PORT, 0, &pkey));
	CM(ibv_get_pkey_index(context, ADAPTER_PORT, pkey));
	FAILS(ibv_get_async_event(context, &(struct ibv_async_event){ 0 }), -1);
	adapter.pd = MADE(ibv_alloc_pd(context));
}

static void use_device_memory(void)
{
	struct ibv_alloc_dm_attr attr = { .length = sizeof(uint32_t) };
	struct ibv_dm *dm = MADE(ibv_alloc_dm(adapter.context, &attr));
	uint32_t word = 7;

	FAILS(ibv_memcpy_to_dm(dm, 0, &word, sizeof(word)), EPROTO);
	FAILS(ibv_memcpy_from_dm(&word, dm, 0, sizeof(word)), EPROTO);
	CHECK_EQ(word, 7);
	CHECK_OK(ibv_memcpy_from_dm(&word, dm, 0, sizeof(word)));
	CHECK_EQ(word, 0);
	FAILS(ibv_reg_dm_mr(adapter.pd, dm, 0, 1, 0), NULL);
	VERB(ibv_free_dm(dm));
}

/* The rule fails these before they look at their arguments. */
static void fail_rare_verbs(struct ibv_qp *qp, struct ibv_mr *mr)
{
	struct ibv_context *context = adapter.context;
	struct ibv_ah_attr route;

	FAILS(ibv_import_device(-1), NULL);
	FAILS(ibv_import_pd(context, 0), NULL);
	FAILS(ibv_import_mr(adapter.pd, 0), NULL);
	FAILS(ibv_query_rt_values_ex(context, &(struct ibv_values_ex){ 0 }), EPROTO);
	FAILS(ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){ 0 }), NULL);
	FAILS(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }), NULL);
	FAILS(ibv_dealloc_td(&(struct ibv_td){ context }), EPROTO);
	use_device_memory();
	FAILS(ibv_alloc_null_mr(adapter.pd), NULL);
	FAILS(ibv_reg_mr_iova(adapter.pd, buffer, sizeof(buffer), 0, 0), NULL);
	FAILS(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
	      IBV_REREG_MR_ERR_INPUT);
	FAILS(ibv_advise_mr(adapter.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, NULL, 0), EPROTO);
	FAILS(ibv_modify_cq(qp->send_cq, &(struct ibv_modify_cq_attr){ 0 }), EPROTO);
	FAILS(ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){ 0 }), NULL);
	FAILS(ibv_close_xrcd(&(struct ibv_xrcd){ context }), EPROTO);
	FAILS(ibv_open_qp(context, &(struct ibv_qp_open_attr){ 0 }), NULL);
	FAILS(ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ 0 }), EPROTO);
	FAILS(ibv_set_ece(qp, &(struct ibv_ece){ 0 }), EPROTO);
	FAILS(ibv_query_ece(qp, &(struct ibv_ece){ 0 }), EPROTO);
	FAILS(ibv_create_ah_from_wc(adapter.pd, &(struct ibv_wc){ 0 }, NULL, ADAPTER_PORT), NULL);
	FAILS(ibv_init_ah_from_wc(context, ADAPTER_PORT, &(struct ibv_wc){ 0 }, NULL, &route), -1);
	FAILS(ibv_attach_mcast(qp, &adapter.gid, 0), EPROTO);
	FAILS(ibv_detach_mcast(qp, &adapter.gid, 0), EPROTO);
}

static void use_small_objects(struct ibv_qp *qp, struct ibv_mr *mr)
{
	struct ibv_srq_init_attr init = { .attr = { 4, 1, 0 } };
	struct ibv_ah_attr route = adapter_route(&adapter, adapter.gid);
	struct ibv_srq *srq = MADE(ibv_create_srq(adapter.pd, &init));
	struct ibv_ah *ah = MADE(ibv_create_ah(adapter.pd, &route));
	struct ibv_mw *mw = MADE(ibv_alloc_mw(adapter.pd, IBV_MW_TYPE_1));
	struct ibv_recv_wr receive = { 0 }, *bad = NULL;
	uint32_t rkey = mw->rkey, number;

	FAILS(ibv_create_srq_ex(
		      adapter.context,
		      &(struct ibv_srq_init_attr_ex){ .comp_mask = IBV_SRQ_INIT_ATTR_XRCD }),
	      NULL);
	FAILS(ibv_get_srq_num(srq, &number), EPROTO);
	VERB(ibv_post_srq_recv(srq, &receive, &bad));
	CHECK(bad == &receive);
	VERB(ibv_modify_srq(srq, &init.attr, IBV_SRQ_LIMIT));
	VERB(ibv_query_srq(srq, &init.attr));
	FAILS(ibv_bind_mw(qp, mw,
			  &(struct ibv_mw_bind){ .bind_info = { mr, (uintptr_t)buffer, 1, 0 } }),
	      EPROTO);
	CHECK_EQ(mw->rkey, rkey);
	VERB(ibv_destroy_srq(srq));
	VERB(ibv_destroy_ah(ah));
	VERB(ibv_dealloc_mw(mw));
}

static void connect_to_self(struct endpoint *endpoint)
{
	struct ibv_qp_attr attr;
	int mask = endpoint_transition(endpoint, IBV_QPS_INIT, &attr);

	FAILS(ibv_modify_qp(endpoint->qp, &attr, mask), EPROTO);
	VERB(ibv_query_qp(endpoint->qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){ 0 }));
	CHECK_EQ(attr.qp_state, IBV_QPS_RESET);
	endpoint_connect(endpoint, endpoint_address(endpoint));
}

/* The identifiers show that only the second of each pair was posted, and that no poll lost one. */
static void exchange_message(struct ibv_qp *qp)
{
	struct ibv_send_wr send = { .wr_id = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED };
	struct ibv_recv_wr receive = { .wr_id = 1 }, *bad_receive = NULL;
	struct ibv_send_wr *bad_send = NULL;
	struct ibv_cq *cq;
	void *unused;

	VERB(ibv_req_notify_cq(qp->recv_cq, 0));
	FAILS(ibv_post_recv(qp, &receive, &bad_receive), EPROTO);
	FAILS(ibv_post_send(qp, &send, &bad_send), EPROTO);
	CHECK(bad_receive == &receive && bad_send == &send);
	send.wr_id = receive.wr_id = 2;
	CHECK_OK(ibv_post_recv(qp, &receive, &bad_receive));
	CHECK_OK(ibv_post_send(qp, &send, &bad_send));
	CM(ibv_get_cq_event(qp->recv_cq->channel, &cq, &unused));
	ibv_ack_cq_events(cq, 1);
	FAILS(ibv_poll_cq(cq, 1, &(struct ibv_wc){ 0 }), -EPROTO);
	CHECK_EQ(SUCCESS(cq).wr_id, 2);
	CHECK_EQ(SUCCESS(cq).wr_id, 2);
	CHECK(cq_stays_empty(cq));
}

static int post_empty_write(struct ibv_qp_ex *qp, uint64_t id)
{
	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, 0, 0);
	ibv_wr_set_sge_list(qp, 0, NULL);
	return ibv_wr_complete(qp);
}

static void use_extended_queues(void)
{
	struct ibv_cq_ex *cq =
		MADE(ibv_create_cq_ex(adapter.context, &(struct ibv_cq_init_attr_ex){ .cqe = 4 }));
	struct ibv_qp_init_attr_ex init = { .send_cq = ibv_cq_ex_to_cq(cq),
					    .recv_cq = ibv_cq_ex_to_cq(cq),
					    .cap = { 4, 4, 1, 1, 0 },
					    .qp_type = IBV_QPT_RC,
					    .comp_mask = IBV_QP_INIT_ATTR_PD |
							 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
					    .pd = adapter.pd,
					    .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE };
	struct endpoint self = { .adapter = &adapter,
				 .options = endpoint_defaults(IBV_QPT_RC),
				 .qp = MADE(ibv_create_qp_ex(adapter.context, &init)) };
	struct ibv_poll_cq_attr none = { 0 };

	endpoint_connect(&self, endpoint_address(&self));
	FAILS(post_empty_write(ibv_qp_to_qp_ex(self.qp), 1), EPROTO);
	CHECK_OK(post_empty_write(ibv_qp_to_qp_ex(self.qp), 2));
	FAILS(ibv_start_poll(cq, &none), EPROTO);
	WAIT_UNTIL(!ibv_start_poll(cq, &none));
	CHECK_EQ(cq->wr_id, 2);
	FAILS(ibv_next_poll(cq), EPROTO);
	CHECK_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	CHECK_OK(ibv_destroy_qp(self.qp));
	CHECK_OK(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

static void use_verbs(void)
{
	struct ibv_comp_channel *channel = MADE(ibv_create_comp_channel(adapter.context));
	struct ibv_cq *cq = MADE(ibv_create_cq(adapter.context, 4, NULL, channel, 0));
	struct ibv_mr *mr =
		MADE(ibv_reg_mr(adapter.pd, buffer, sizeof(buffer), IBV_ACCESS_MW_BIND));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct endpoint self = { .adapter = &adapter,
				 .options = endpoint_defaults(IBV_QPT_RC),
				 .qp = MADE(ibv_create_qp(adapter.pd, &init)) };

	VERB(ibv_resize_cq(cq, 8));
	connect_to_self(&self);
	exchange_message(self.qp);
	use_small_objects(self.qp, mr);
	fail_rare_verbs(self.qp, mr);
	VERB(ibv_destroy_qp(self.qp));
	VERB(ibv_dereg_mr(mr));
	VERB(ibv_destroy_cq(cq));
	VERB(ibv_destroy_comp_channel(channel));
	use_extended_queues();
	VERB(ibv_dealloc_pd(adapter.pd)); /* it would be busy if a failed call had made something */
	CM(ibv_close_device(adapter.context));
}

static struct rdma_cm_id *expect_event(struct rdma_event_channel *channel,
				       enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	CHECK_OK(rdma_get_cm_event(channel, &event));
	CHECK_EQ(event->event, type);
	id = event->id;
	CHECK_OK(rdma_ack_cm_event(event));
	return id;
}

static void fail_rare_cm_calls(struct rdma_cm_id *id, struct sockaddr *address)
{
	struct rdma_cm_id *other;
	int mask;

	FAILS(rdma_get_devices(NULL), NULL);
	FAILS(rdma_getaddrinfo("127.0.0.1", NULL, NULL, &(struct rdma_addrinfo *){ NULL }), -1);
	FAILS(rdma_migrate_id(id, NULL), -1);
	FAILS(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, buffer, 1), -1);
	FAILS(rdma_create_ep(&other, NULL, NULL, NULL), -1);
	FAILS(rdma_create_qp_ex(id, &(struct ibv_qp_init_attr_ex){ 0 }), -1);
	FAILS(rdma_init_qp_attr(id, &(struct ibv_qp_attr){ 0 }, &mask), -1);
	FAILS(rdma_create_srq(id, NULL, &(struct ibv_srq_init_attr){ 0 }), -1);
	FAILS(rdma_create_srq_ex(id, &(struct ibv_srq_init_attr_ex){ 0 }), -1);
	FAILS(rdma_get_request(id, &other), -1);
	FAILS(rdma_reject(id, NULL, 0), -1);
	FAILS(rdma_reject_ece(id, NULL, 0), -1);
	FAILS(rdma_establish(id), -1);
	FAILS(rdma_notify(id, IBV_EVENT_COMM_EST), -1);
	FAILS(rdma_set_local_ece(id, &(struct ibv_ece){ 0 }), -1);
	FAILS(rdma_get_remote_ece(id, &(struct ibv_ece){ 0 }), -1);
	FAILS(rdma_join_multicast(id, address, NULL), -1);
	FAILS(rdma_join_multicast_ex(id, &(struct rdma_cm_join_mc_attr_ex){ 0 }, NULL), -1);
	FAILS(rdma_leave_multicast(id, address), -1);
}

static void use_cm(void)
{
	struct sockaddr_in server = { AF_INET, htons(7471), { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC },
				same = init;
	struct rdma_event_channel *active = MADE(rdma_create_event_channel());
	struct rdma_event_channel *passive = NOT_NULL(rdma_create_event_channel());
	struct rdma_cm_id *listener, *client, *request;

	CM(rdma_create_id(passive, &listener, NULL, RDMA_PS_TCP));
	CM(rdma_bind_addr(listener, (struct sockaddr *)&server));
	CM(rdma_listen(listener, 1));
	CHECK_OK(rdma_create_id(active, &client, NULL, RDMA_PS_TCP));
	CM(rdma_resolve_addr(client, NULL, (struct sockaddr *)&server, 1000));
	FAILS(rdma_get_cm_event(active, &(struct rdma_cm_event *){ NULL }), -1);
	expect_event(active, RDMA_CM_EVENT_ADDR_RESOLVED);
	CM(rdma_resolve_route(client, 1000));
	expect_event(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
	CM(rdma_create_qp(client, NULL, &init));
	CM(rdma_connect(client, NULL));
	request = expect_event(passive, RDMA_CM_EVENT_CONNECT_REQUEST);
	fail_rare_cm_calls(request, (struct sockaddr *)&server);
	CHECK_OK(rdma_create_qp(request, NULL, &same));
	CM(rdma_accept(request, NULL));
	expect_event(active, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(passive, RDMA_CM_EVENT_ESTABLISHED);
	CM(rdma_disconnect(client));
	expect_event(passive, RDMA_CM_EVENT_DISCONNECTED);
	CM(rdma_destroy_id(listener));
}

int main(void)
{
	open_and_query();
	use_verbs();
	use_cm();
	return 0;
}
