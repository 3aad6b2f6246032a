/*
 * Sends three datagrams to itself, and has a bug: it writes the next one into the buffer before
 * the last has completed. That works on any adapter that is quick enough.
 *
 *     cc -g -o reuse reuse.c -libverbs
 *     uroce run -- ./reuse                 # seems to work
 *     uroce run --check -- ./reuse         # shows the line
 *     uroce run --fault late -- ./reuse    # goes wrong, as a busy adapter would
 *     uroce run --check -- ./reuse fixed
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGES 3
#define QKEY 0x11111111

static struct {
	char outgoing[16];
	struct {
		struct ibv_grh header;
		char text[16];
	} incoming[MESSAGES];
} memory;

static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static struct ibv_ah *myself;

static void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot get %s", what);
	return object;
}

static void move_qp(enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = 1, .qkey = QKEY };

	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask))
		errx(EXIT_FAILURE, "cannot modify the QP");
}

static void set_up(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "the devices");
	struct ibv_context *context =
		need(ibv_open_device(need(*devices, "a device")), "a context");
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "a PD");
	struct ibv_ah_attr address = { .is_global = 1, .grh.hop_limit = 1, .port_num = 1 };
	struct ibv_qp_init_attr attr = { .cap = { MESSAGES, MESSAGES, 1, 1, 0 },
					 .qp_type = IBV_QPT_UD };

	mr = need(ibv_reg_mr(pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE), "a region");
	cq = attr.send_cq = need(ibv_create_cq(context, MESSAGES, NULL, NULL, 0), "a CQ");
	attr.recv_cq = need(ibv_create_cq(context, MESSAGES, NULL, NULL, 0), "a CQ");
	qp = need(ibv_create_qp(pd, &attr), "a QP");
	move_qp(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move_qp(IBV_QPS_RTR, 0);
	move_qp(IBV_QPS_RTS, IBV_QP_SQ_PSN);
	if (ibv_query_gid(context, 1, 0, &address.grh.dgid))
		errx(EXIT_FAILURE, "cannot read the GID");
	myself = need(ibv_create_ah(pd, &address), "an address handle");
}

static void post_receive(int number)
{
	struct ibv_sge sge = { (uintptr_t)&memory.incoming[number], sizeof(memory.incoming[0]),
			       mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &sge, .num_sge = 1 }, *bad;

	if (ibv_post_recv(qp, &request, &bad))
		errx(EXIT_FAILURE, "cannot post a receive");
}

static void send_message(int number)
{
	struct ibv_sge sge = { (uintptr_t)memory.outgoing, sizeof(memory.outgoing), mr->lkey };
	struct ibv_send_wr *bad, request = { .wr_id = number,
					     .sg_list = &sge,
					     .num_sge = 1,
					     .opcode = IBV_WR_SEND,
					     .send_flags = IBV_SEND_SIGNALED,
					     .wr.ud = { myself, qp->qp_num, QKEY } };

	snprintf(memory.outgoing, sizeof(memory.outgoing), "message %d", number);
	if (ibv_post_send(qp, &request, &bad))
		errx(EXIT_FAILURE, "cannot post a SEND");
}

static void wait_for(struct ibv_cq *queue, int count)
{
	while (count) {
		struct ibv_wc completion;
		int found = ibv_poll_cq(queue, 1, &completion);

		if (found < 0 || (found && completion.status != IBV_WC_SUCCESS))
			errx(EXIT_FAILURE, "a request failed");
		count -= found;
	}
}

int main(int argc, char **argv)
{
	int fixed = argc > 1 && !strcmp(argv[1], "fixed");

	set_up();
	for (int i = 0; i < MESSAGES; i++) {
		post_receive(i);
		send_message(i);
		wait_for(cq, fixed ? 1 : 0);
	}
	wait_for(cq, fixed ? 0 : MESSAGES);
	wait_for(qp->recv_cq, MESSAGES);
	for (int i = 0; i < MESSAGES; i++)
		puts(memory.incoming[i].text);
	return EXIT_SUCCESS;
}
