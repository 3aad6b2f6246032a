/* Calls that are refused. Each prints, as "names: TEXT", what the device's message must name. */
#include <stdio.h>

#include "connection.h"

static struct ibv_device_attr limits(void)
{
	struct ibv_device_attr attr;

	CHECK_OK(ibv_query_device(the_adapter()->context, &attr));
	return attr;
}

static struct ibv_qp *named_qp(struct endpoint_options options)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), options);

	printf("names: QP %#x\n", endpoint->qp->qp_num);
	return endpoint->qp;
}

SCENARIO(pd_held_by_qp)
{
	CHECK_EQ(ibv_dealloc_pd(named_qp(endpoint_defaults(IBV_QPT_RC))->pd), EBUSY);
}

/* A region or a window may be named by its key or its address. */
SCENARIO(pd_held_by_region)
{
	CHECK_EQ(ibv_dealloc_pd(new_region(PAGE)->pd), EBUSY);
	puts("names: region 0x");
}

SCENARIO(pd_held_by_window)
{
	NOT_NULL(ibv_alloc_mw(the_adapter()->pd, IBV_MW_TYPE_1));
	CHECK_EQ(ibv_dealloc_pd(the_adapter()->pd), EBUSY);
	puts("names: window 0x");
}

SCENARIO(cq_held_by_qp)
{
	endpoint_create(the_adapter(), endpoint_defaults(IBV_QPT_RC));
	CHECK_EQ(ibv_destroy_cq(named_qp(endpoint_defaults(IBV_QPT_RC))->recv_cq), EBUSY);
}

SCENARIO(srq_held_by_qp)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	endpoint_create(the_adapter(), options);
	options.srq = NOT_NULL(ibv_create_srq(the_adapter()->pd, &attr));
	named_qp(options);
	CHECK_EQ(ibv_destroy_srq(options.srq), EBUSY);
}

SCENARIO(region_held_by_window)
{
	struct connection connection = connection_to_itself(endpoint_defaults(IBV_QPT_RC));
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(the_adapter()->pd, IBV_MW_TYPE_2));
	struct ibv_send_wr wr = work_bind(mw, ibv_inc_rkey(mw->rkey), connection.mr);

	CHECK_OK(work_post(connection.endpoint, &wr));
	SUCCESS(connection.endpoint->send_cq);
	CHECK_EQ(ibv_dereg_mr(connection.mr), EBUSY);
	puts("names: window 0x");
}

SCENARIO(qp_held_by_group)
{
	union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct ibv_qp *qp = connection_to_itself(endpoint_defaults(IBV_QPT_UD)).endpoint->qp;

	CHECK_OK(ibv_attach_mcast(qp, &group, 0));
	CHECK_EQ(ibv_destroy_qp(qp), EBUSY);
	puts("names: 239.1.2.3");
}

/* Far beyond the limit, so that the two numbers cannot be mistaken for each other. */
static uint32_t beyond(const char *field, uint32_t limit)
{
	if (!setting_is("field", field))
		return 1;
	printf("names: %s\nnames: %u\n", field, limit);
	return 3 * limit;
}

/* Settings: field=NAME. No verb tells the limit of inline data, so inline=N does. */
SCENARIO(qp_too_large)
{
	struct ibv_cq *cq = new_cq(8);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { beyond("max_send_wr", limits().max_qp_wr),
			 beyond("max_recv_wr", limits().max_qp_wr),
			 beyond("max_send_sge", limits().max_sge),
			 beyond("max_recv_sge", limits().max_sge),
			 beyond("max_inline_data", setting("inline")) },
		.qp_type = IBV_QPT_RC,
	};

	CHECK_REFUSED(ibv_create_qp(the_adapter()->pd, &attr), EINVAL);
}

SCENARIO(cq_too_large)
{
	int entries = beyond("cqe", limits().max_cqe);

	CHECK_REFUSED(ibv_create_cq(the_adapter()->context, entries, NULL, NULL, 0), EINVAL);
}

SCENARIO(srq_too_large)
{
	struct ibv_srq_init_attr attr = {
		.attr = { beyond("max_wr", limits().max_srq_wr),
			  beyond("max_sge", limits().max_srq_sge), 0 },
	};

	CHECK_REFUSED(ibv_create_srq(the_adapter()->pd, &attr), EINVAL);
}
