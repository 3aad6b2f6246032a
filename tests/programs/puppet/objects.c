/* Commands that make and change the objects which carry traffic. */
#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>

#include "puppet.h"

static void open_device(void)
{
	adapter = adapter_open(NULL, 0);
	answer("pid", getpid());
}

static struct endpoint_options requested_options(void)
{
	struct endpoint_options options = endpoint_defaults(argument_or("type", IBV_QPT_RC));

#define TAKE(field) options.field = argument_or(#field, options.field)
	TAKE(depth);
	TAKE(extended);
	TAKE(access);
	TAKE(flow_label);
	TAKE(timeout);
	TAKE(retry_cnt);
	TAKE(rnr_retry);
	TAKE(max_dest_rd_atomic);
#undef TAKE
	return options;
}

static void create_qp(void)
{
	struct endpoint_options options = requested_options();
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = options.depth, .max_sge = 1 } };
	int cqe = argument_or("cqe", 0);
	struct endpoint *endpoint;

	if (argument_or("srq", false))
		options.srq = NOT_NULL(ibv_create_srq(adapter->pd, &srq));
	if (cqe)
		options.recv_cq = NOT_NULL(ibv_create_cq(adapter->context, cqe, NULL, NULL, 0));
	endpoint = endpoint_create(adapter, options);
	answer_pointer("endpoint", endpoint);
	answer_pointer("qp", endpoint->qp);
	answer_pointer("srq", options.srq);
	answer_pointer("send_cq", endpoint->send_cq);
	answer_pointer("recv_cq", endpoint->recv_cq);
	answer("cqe", endpoint->recv_cq->cqe);
	answer("qpn", endpoint->qp->qp_num);
	answer("psn", options.psn);
}

/* The MTU is the same on both links, so that they carry the same packets. */
static void connect_qp(void)
{
	struct endpoint *endpoint = pointer_argument("endpoint");
	struct endpoint_address peer = { .qpn = argument("qpn"),
					 .psn = argument_or("psn", endpoint->options.psn) };

	peer.gid.global.interface_id = htobe64(0xffffULL << 32 | argument("ipv4"));
	adapter->mtu = argument_or("mtu", IBV_MTU_1024);
	endpoint_connect(endpoint, peer);
}

static void move_qp(void)
{
	endpoint_move(pointer_argument("endpoint"), argument("state"));
}

static void query_qp(void)
{
	answer("state", endpoint_state(pointer_argument("endpoint")));
}

static void destroy_qp(void)
{
	endpoint_destroy(pointer_argument("endpoint"));
}

static void resize_cq(void)
{
	CHECK_OK(ibv_resize_cq(pointer_argument("cq"), argument("cqe")));
}

static void register_region(void)
{
	bool foreign = argument_or("foreign", false);
	struct ibv_pd *pd = foreign ? NOT_NULL(ibv_alloc_pd(adapter->context)) : adapter->pd;
	size_t length = argument("length");
	void *pages = pages_map(length);
	struct ibv_mr *mr;

	if (argument_or("unmapped", false))
		CHECK_OK(munmap(pages, length));
	mr = ibv_reg_mr(pd, pages, length, argument_or("access", ACCESS_ALL));
	answer("errno", mr ? 0 : errno);
	answer_pointer("mr", mr);
	answer_pointer("address", pages);
	answer("key", mr ? mr->rkey : 0);
	answer("lkey", mr ? mr->lkey : 0);
}

static void deregister_region(void)
{
	CHECK_OK(ibv_dereg_mr(pointer_argument("mr")));
}

static void protect_region(void)
{
	struct ibv_mr *mr = pointer_argument("mr");

	CHECK_OK(mprotect(mr->addr, mr->length, PROT_NONE));
}

const struct command object_commands[] = {
	{ "open", open_device },
	{ "qp", create_qp },
	{ "connect", connect_qp },
	{ "move", move_qp },
	{ "query", query_qp },
	{ "destroy", destroy_qp },
	{ "resize", resize_cq },
	{ "register", register_region },
	{ "deregister", deregister_region },
	{ "protect", protect_region },
	{ NULL, NULL },
};
