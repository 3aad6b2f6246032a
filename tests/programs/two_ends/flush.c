/* These need rdma-core 45 or newer when they run, so they name nothing of it from the headers. */
#include "two_ends.h"

enum {
	GLOBAL = 1,
	PERSISTENT = 2,
	ACCESS_SHIFT = 8, /* from a placement type to its access flag */
	RANGE = 0,
	WHOLE_REGION = 1,
	WITH_FLUSH = 1 << 11,
	WC_FLUSH = 8,
};

typedef void flush_fn(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length,
		      uint8_t type, uint8_t level);

static struct endpoint *connect_for_flush(struct side *side, int placements)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct endpoint *endpoint;
	struct ibv_qp_init_attr_ex attr = {
		.cap = { 4, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = side->adapter->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | WITH_FLUSH
	};

	options.access |= placements << ACCESS_SHIFT;
	options.timeout = 18;
	endpoint = endpoint_create(side->adapter, options);
	CHECK_OK(ibv_destroy_qp(endpoint->qp));
	attr.send_cq = attr.recv_cq = endpoint->send_cq;
	endpoint->qp = NOT_NULL(ibv_create_qp_ex(side->adapter->context, &attr));
	return side_connect(side, endpoint);
}

/* An unsignalled WRITE, and a FLUSH behind it. */
static void write_and_flush(struct endpoint *endpoint, struct ibv_mr *mr, struct remote remote,
			    size_t length, int placement, int level, enum ibv_wc_status status)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(endpoint->qp);
	flush_fn *flush = *(flush_fn **)(&qp->wr_atomic_write + 1);
	struct ibv_wc wc;

	check_context("%zu bytes, placement %d, level %d", length, placement, level);
	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_rdma_write(qp, remote.rkey, remote.address);
	ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)mr->addr, mr->length);
	qp->wr_flags = IBV_SEND_SIGNALED;
	flush(qp, remote.rkey, remote.address, length, placement, level);
	CHECK_OK(ibv_wr_complete(qp));
	wc = COMPLETION(endpoint->send_cq, status);
	if (status == IBV_WC_SUCCESS)
		CHECK_EQ(wc.opcode, WC_FLUSH);
}

static void run(struct side *side, int placement, int refused_placement, size_t refused_length)
{
	const size_t length = 8192;
	struct endpoint *endpoint = connect_for_flush(side, GLOBAL | PERSISTENT);
	struct ibv_mr *mr =
		region_create(side->adapter->pd, length, ACCESS_ALL | placement << ACCESS_SHIFT);
	struct remote remote;

	pattern_fill(mr->addr, length, side->serves);
	remote = side_share(side, (struct remote){ (uintptr_t)mr->addr, mr->rkey, 0 });
	if (!side->serves) {
		write_and_flush(endpoint, mr, remote, length, placement, RANGE, IBV_WC_SUCCESS);
		write_and_flush(endpoint, mr, remote, 2 * length, placement, WHOLE_REGION,
				IBV_WC_SUCCESS);
		write_and_flush(endpoint, mr, remote, length + refused_length, refused_placement,
				RANGE, IBV_WC_REM_ACCESS_ERR);
	}
	rendezvous_barrier(side->socket);
	pattern_check(mr->addr, length, 0);
}

/* The region lacks the right to the last FLUSH. Kernel rxe can take either end of this. */
void case_flush(struct side *side)
{
	run(side, GLOBAL, PERSISTENT, 0);
}

/* The last FLUSH goes past the region's end. */
void case_persistent_flush(struct side *side)
{
	run(side, PERSISTENT, PERSISTENT, 1);
}
