/* Loads libibverbs privately at run time, and sends a datagram to itself. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"

#define VERB(name) ((__typeof__(&name))NOT_NULL(dlvsym(library, #name, "IBVERBS_1.1")))

enum {
	PORT = 1,
	QKEY = 7,
	GRH_BYTES = 40
};

static void *library;
static struct {
	char sent[32];
	char header[GRH_BYTES];
	char received[32];
} memory = { .sent = "through a loaded library" };

static struct ibv_qp *ready_qp(struct ibv_pd *pd)
{
	struct ibv_cq *cq = NOT_NULL(VERB(ibv_create_cq)(pd->context, 2, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_UD
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QKEY };
	int masks[] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN };
	struct ibv_qp *qp = NOT_NULL(VERB(ibv_create_qp)(pd, &init));

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++, attr.qp_state++)
		CHECK_OK(VERB(ibv_modify_qp)(qp, &attr, IBV_QP_STATE | masks[i]));
	return qp;
}

static struct ibv_ah *route_to_self(struct ibv_pd *pd, int gid_index)
{
	struct ibv_ah_attr route = { .is_global = 1,
				     .port_num = PORT,
				     .grh = { .sgid_index = gid_index, .hop_limit = 64 } };

	CHECK_OK(VERB(ibv_query_gid)(pd->context, PORT, gid_index, &route.grh.dgid));
	return NOT_NULL(VERB(ibv_create_ah)(pd, &route));
}

static void send_to_self(struct ibv_qp *qp, struct ibv_ah *ah, uint32_t lkey)
{
	struct ibv_sge out = { (uintptr_t)memory.sent, sizeof(memory.sent), lkey };
	struct ibv_sge in = { (uintptr_t)memory.header, GRH_BYTES + sizeof(memory.received), lkey };
	struct ibv_recv_wr receive = { .sg_list = &in, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND,
				    .sg_list = &out,
				    .num_sge = 1,
				    .wr.ud = { ah, qp->qp_num, QKEY } };
	struct ibv_send_wr *bad_send;
	struct ibv_wc wc;

	CHECK_OK(ibv_post_recv(qp, &receive, &bad_receive));
	CHECK_OK(ibv_post_send(qp, &send, &bad_send));
	WAIT_UNTIL(ibv_poll_cq(qp->recv_cq, 1, &wc) == 1);
	CHECK_EQ(wc.status, IBV_WC_SUCCESS);
	CHECK_OK(memcmp(memory.received, memory.sent, sizeof(memory.sent)));
}

static void *load(const char *file, const char *way)
{
	if (!strcmp(way, "dlmopen"))
		return dlmopen(LM_ID_NEWLM, file, RTLD_NOW);
	if (!strcmp(way, "lazy-deepbind"))
		return dlopen(file, RTLD_LAZY | RTLD_DEEPBIND);
	return dlopen(file, RTLD_NOW | (strcmp(way, "deepbind") ? RTLD_LOCAL : RTLD_DEEPBIND));
}

int main(int argc, char **argv)
{
	struct ibv_device **devices;
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	if (argc < 2)
		FAIL("usage: dlopen_verbs LIBRARY [GID_INDEX]");
	library = load(argv[1], getenv("LOAD_BY") ?: "dlopen");
	if (!library)
		FAIL("%s", dlerror());
	devices = NOT_NULL(VERB(ibv_get_device_list)(NULL));
	pd = NOT_NULL(VERB(ibv_alloc_pd)(NOT_NULL(VERB(ibv_open_device)(NOT_NULL(devices[0])))));
	mr = NOT_NULL(VERB(ibv_reg_mr)(pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));
	send_to_self(ready_qp(pd), route_to_self(pd, argc > 2 ? atoi(argv[2]) : 0), mr->lkey);
	printf("%s carried the message\n", VERB(ibv_get_device_name)(devices[0]));
	return 0;
}
