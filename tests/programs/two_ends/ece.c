/* rdma_cm carries the client's ECE options to the server's QP, and those accepted back. */
#include <netdb.h>
#include <rdma/rdma_cma.h>

#include "two_ends.h"

#define PORT "18701"

static struct rdma_cm_id *create_endpoint(const struct side *side, struct ibv_qp_init_attr *attr)
{
	struct rdma_addrinfo *found, hints = { .ai_flags = side->serves ? RAI_PASSIVE : 0,
					       .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *id;

	CHECK_OK(rdma_getaddrinfo(side->address, PORT, &hints, &found));
	CHECK_OK(rdma_create_ep(&id, found, NULL, attr));
	return id;
}

static void serve(struct side *side)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *listener = create_endpoint(side, &attr), *id;
	struct ibv_ece ece;

	CHECK_OK(rdma_listen(listener, 1));
	rendezvous_barrier(side->socket);
	CHECK_OK(rdma_get_request(listener, &id));
	CHECK_OK(ibv_query_ece(id->qp, &ece));
	CHECK_EQ(ece.options, 1);
	CHECK_OK(rdma_accept(id, NULL));
}

static void ask(struct side *side)
{
	struct endpoint *own = endpoint_create(side->adapter, endpoint_defaults(IBV_QPT_RC));
	struct rdma_conn_param parameters = { .qp_num = own->qp->qp_num };
	struct rdma_cm_id *id = create_endpoint(side, NULL);
	struct ibv_ece offered, accepted;

	CHECK_OK(ibv_query_ece(own->qp, &offered));
	offered.options = 0x80000001;
	CHECK_OK(rdma_set_local_ece(id, &offered));
	rendezvous_barrier(side->socket);
	CHECK_OK(rdma_connect(id, &parameters));
	CHECK_OK(rdma_get_remote_ece(id, &accepted));
	CHECK_EQ(accepted.vendor_id, offered.vendor_id);
	CHECK_EQ(accepted.options, 1);
	CHECK_OK(rdma_establish(id));
}

void case_ece(struct side *side)
{
	(side->serves ? serve : ask)(side);
}
