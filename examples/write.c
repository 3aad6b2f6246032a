/*
 * Connects two RC queue pairs of one process, and moves a message between them by RDMA WRITE.
 *
 *     cc -o write write.c -libverbs && uroce run -- ./write
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORT 1
#define GID_INDEX 0

static struct ibv_device **devices;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *from, *to;
static struct ibv_qp *sender, *receiver;

/* Each object goes before those that it uses. */
static void release_all(void)
{
	if (sender)
		ibv_destroy_qp(sender);
	if (receiver)
		ibv_destroy_qp(receiver);
	if (from)
		ibv_dereg_mr(from);
	if (to)
		ibv_dereg_mr(to);
	if (cq)
		ibv_destroy_cq(cq);
	if (pd)
		ibv_dealloc_pd(pd);
	if (context)
		ibv_close_device(context);
	ibv_free_device_list(devices);
}

static void check(int ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "write: cannot %s: %s\n", what, strerror(errno));
	release_all();
	exit(EXIT_FAILURE);
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr attr, int mask)
{
	errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
	check(!errno, "modify a QP");
}

static void connect_qp(struct ibv_qp *qp, uint32_t peer_qpn, union ibv_gid peer_gid)
{
	/* RoCE has no LIDs: every address needs a global route. */
	struct ibv_ah_attr address = {
		.is_global = 1,
		.grh = { .dgid = peer_gid, .sgid_index = GID_INDEX, .hop_limit = 64 },
		.port_num = PORT,
	};

	modify(qp,
	       (struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT,
				     .port_num = PORT,
				     .qp_access_flags = IBV_ACCESS_REMOTE_WRITE },
	       IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	modify(qp,
	       (struct ibv_qp_attr){ .qp_state = IBV_QPS_RTR,
				     .path_mtu = IBV_MTU_1024,
				     .dest_qp_num = peer_qpn,
				     .ah_attr = address,
				     .min_rnr_timer = 12 },
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(qp,
	       (struct ibv_qp_attr){
		       .qp_state = IBV_QPS_RTS, .timeout = 14, .retry_cnt = 7, .rnr_retry = 7 },
	       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		       IBV_QP_MAX_QP_RD_ATOMIC);
}

static struct ibv_qp *create_qp(void)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &attr);

	check(qp != NULL, "create a QP");
	return qp;
}

/* A CQ that has failed gives no completion, so whoever polls it must watch for that event too. */
static int cq_has_failed(void)
{
	struct pollfd events = { .fd = context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	if (poll(&events, 1, 0) <= 0)
		return 0;
	check(!ibv_get_async_event(context, &event), "read an event");
	ibv_ack_async_event(&event);
	return event.event_type == IBV_EVENT_CQ_ERR;
}

static enum ibv_wc_status write_and_wait(struct ibv_qp *qp)
{
	struct ibv_sge piece = { (uintptr_t)from->addr, from->length, from->lkey };
	struct ibv_send_wr request = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)to->addr, to->rkey },
	};
	struct ibv_send_wr *refused;
	struct ibv_wc completion;
	int found;

	errno = ibv_post_send(qp, &request, &refused);
	check(!errno, "post the WRITE");
	do
		found = ibv_poll_cq(qp->send_cq, 1, &completion);
	while (!found && !cq_has_failed());
	check(found >= 0, "poll the CQ");
	return found ? completion.status : IBV_WC_FATAL_ERR;
}

int main(void)
{
	static char message[] = "hello over RDMA", arrived[sizeof(message)];
	enum ibv_wc_status status;
	union ibv_gid gid;

	devices = ibv_get_device_list(NULL);
	if (!devices || !devices[0]) {
		fputs("write: there is no RDMA device; try `uroce run -- ./write`\n", stderr);
		return EXIT_FAILURE;
	}
	context = ibv_open_device(devices[0]);
	check(context != NULL, "open the device");
	check(!ibv_query_gid(context, PORT, GID_INDEX, &gid), "read the GID");
	pd = ibv_alloc_pd(context);
	check(pd != NULL, "allocate a PD");
	cq = ibv_create_cq(context, 2, NULL, NULL, 0);
	check(cq != NULL, "create a CQ");
	from = ibv_reg_mr(pd, message, sizeof(message), 0);
	check(from != NULL, "register the source");
	to = ibv_reg_mr(pd, arrived, sizeof(arrived),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	check(to != NULL, "register the destination");

	sender = create_qp();
	receiver = create_qp();
	connect_qp(sender, receiver->qp_num, gid);
	connect_qp(receiver, sender->qp_num, gid);
	status = write_and_wait(sender);
	if (status == IBV_WC_SUCCESS)
		printf("%s carried \"%s\"\n", ibv_get_device_name(devices[0]), arrived);
	else
		fprintf(stderr, "write: the WRITE failed: %s\n", ibv_wc_status_str(status));
	release_all();
	return status == IBV_WC_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}
