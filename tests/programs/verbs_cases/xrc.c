#include "common/xrc.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "children.h"
#include "events.h"

struct xrc_rig {
	struct ibv_xrcd *xrcd;
	struct endpoint *initiator, *target;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_mr *local, *remote;
};

static void connect_to(struct xrc_rig *rig, struct endpoint *target)
{
	rig->target = target;
	rig->initiator = xrc_initiator_create(the_adapter(), false);
	endpoint_connect(rig->initiator, endpoint_address(rig->target));
	endpoint_connect(rig->target, endpoint_address(rig->initiator));
}

static struct xrc_rig rig_in(struct ibv_xrcd *xrcd)
{
	struct xrc_rig rig = { .xrcd = xrcd,
			       .cq = plain_cq(16),
			       .local = region_create(the_pd(), PAGE, ACCESS_ALL),
			       .remote = region_create(the_pd(), PAGE, ACCESS_ALL) };

	rig.srq = xrc_srq_create(the_pd(), xrcd, rig.cq);
	connect_to(&rig, xrc_target_create(the_adapter(), xrcd));
	return rig;
}

static void post_to(struct xrc_rig *rig, enum ibv_wr_opcode opcode, uint32_t srqn)
{
	struct ibv_sge sge = region_sge(rig->local, 0, SMALL);
	struct ibv_send_wr wr = work_request(rig->initiator, opcode, &sge);

	work_aim(&wr, address_of(rig->remote), rig->remote->rkey);
	wr.qp_type.xrc.remote_srqn = srqn;
	CHECK_OK(work_post(rig->initiator, &wr));
}

static void check_delivery(struct xrc_rig *rig, uint64_t seed)
{
	struct ibv_wc wc;

	pattern_fill(rig->local->addr, SMALL, seed);
	xrc_receive(rig->srq, seed, region_sge(rig->remote, 0, PAGE));
	post_to(rig, IBV_WR_SEND, xrc_srq_number(rig->srq));
	SUCCESS(rig->initiator->send_cq);
	wc = SUCCESS(rig->cq);
	CHECK_EQ(wc.wr_id, seed);
	CHECK_EQ(wc.qp_num, rig->initiator->peer.qpn);
	pattern_check(rig->remote->addr, SMALL, seed);
}

static void check_refused(struct xrc_rig *rig, uint32_t srqn)
{
	post_to(rig, IBV_WR_SEND, srqn);
	COMPLETION(rig->initiator->send_cq, IBV_WC_REM_INV_REQ_ERR);
	expect_event(IBV_EVENT_QP_REQ_ERR, rig->target->qp);
}

static int domain_file(void)
{
	int fd = memfd_create("domain", 0);

	CHECK(fd >= 0);
	return fd;
}

CASE(xrc_srq_serves_targets_older_and_newer_than_itself)
{
	struct ibv_xrcd *xrcd = xrcd_private(the_context());
	struct endpoint *older = xrc_target_create(the_adapter(), xrcd);
	struct xrc_rig rig = rig_in(xrcd);

	CHECK(the_limits().device_cap_flags & IBV_DEVICE_XRC);
	check_delivery(&rig, 1);
	connect_to(&rig, older);
	check_delivery(&rig, 2);
}

CASE(xrc_request_for_an_srq_of_another_domain_is_refused)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct xrc_rig other = rig_in(xrcd_private(the_context()));

	xrc_receive(other.srq, 1, region_sge(other.remote, 0, PAGE));
	check_refused(&rig, xrc_srq_number(other.srq));
	CHECK(cq_stays_empty(other.cq));
}

CASE(xrc_request_for_an_srq_that_has_gone_is_refused)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	uint32_t srqn = xrc_srq_number(rig.srq);

	check_delivery(&rig, 1);
	CHECK_OK(ibv_destroy_srq(rig.srq));
	CHECK_OK(ibv_destroy_cq(rig.cq));
	check_refused(&rig, srqn);
}

/* At 1 kb/s the second packet waits, until the limit is lifted. */
CASE(xrc_srq_can_go_in_the_middle_of_a_message)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_mr *mr = region_create(the_pd(), 4 * PAGE, ACCESS_ALL);
	struct ibv_sge sge = region_sge(mr, 0, 2 * PAGE);
	struct ibv_send_wr wr = work_request(rig.initiator, IBV_WR_SEND, &sge);
	struct ibv_qp *qp = rig.initiator->qp;

	memset(mr->addr, 0xee, sge.length);
	wr.qp_type.xrc.remote_srqn = xrc_srq_number(rig.srq);
	xrc_receive(rig.srq, 1, region_sge(mr, 2 * PAGE, 2 * PAGE));
	CHECK_OK(ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ .rate_limit = 1 }));
	CHECK_OK(work_post(rig.initiator, &wr));
	WAIT_UNTIL(__atomic_load_n(region_at(mr, 2 * PAGE), __ATOMIC_ACQUIRE));
	CHECK_OK(ibv_destroy_srq(rig.srq));
	CHECK_OK(ibv_destroy_cq(rig.cq));
	CHECK_OK(ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ 0 }));
	COMPLETION(rig.initiator->send_cq, IBV_WC_REM_INV_REQ_ERR);
	filler_check(region_at(mr, 3 * PAGE), PAGE, 0);
}

CASE(xrc_key_must_be_in_the_pd_of_the_named_srq)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(the_context()));
	struct ibv_srq *foreign = xrc_srq_create(pd, rig.xrcd, rig.cq);

	post_to(&rig, IBV_WR_RDMA_WRITE, xrc_srq_number(rig.srq));
	SUCCESS(rig.initiator->send_cq);
	post_to(&rig, IBV_WR_RDMA_WRITE, xrc_srq_number(foreign));
	COMPLETION(rig.initiator->send_cq, IBV_WC_REM_ACCESS_ERR);
}

CASE(xrc_qps_take_only_the_requests_of_their_half)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_send_wr wr = work_request(rig.target, IBV_WR_SEND, NULL);
	uint32_t number;

	CHECK_EQ(work_post(rig.target, &wr), EINVAL);
	CHECK_EQ(work_receive(rig.target, 1, NULL, 0), EINVAL);
	CHECK_EQ(work_receive(rig.initiator, 1, NULL, 0), EINVAL);
	CHECK_EQ(ibv_get_srq_num(plain_srq(1), &number), EOPNOTSUPP);
	check_delivery(&rig, 1);
}

CASE(xrc_srq_serves_no_other_type_of_qp)
{
	struct ibv_qp_init_attr attr = plain_qp_attr(IBV_QPT_RC);

	attr.srq = xrc_srq_create(the_pd(), xrcd_private(the_context()), attr.recv_cq);
	CHECK_REFUSED(ibv_create_qp(the_pd(), &attr), EINVAL);
}

CASE(xrc_receive_fails_without_its_region)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_mr *mr = region_create(the_pd(), PAGE, ACCESS_ALL);

	xrc_receive(rig.srq, 1, region_sge(mr, 0, PAGE));
	CHECK_OK(ibv_dereg_mr(mr));
	post_to(&rig, IBV_WR_SEND, xrc_srq_number(rig.srq));
	COMPLETION(rig.cq, IBV_WC_LOC_PROT_ERR);
}

CASE(xrc_srq_is_listed_as_such)
{
	FILE *listing;
	char text[1024] = "";

	xrc_srq_create(the_pd(), xrcd_private(the_context()), plain_cq(1));
	plain_srq(1);
	listing = NOT_NULL(popen("PATH=$PATH:/usr/sbin:/sbin rdma resource show srq", "r"));
	CHECK(fread(text, 1, sizeof(text) - 1, listing));
	CHECK_OK(pclose(listing));
	CHECK(strstr(text, "type XRC") && strstr(text, "type BASIC"));
}

CASE(xrc_objects_keep_what_they_use)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));

	CHECK_EQ(ibv_destroy_cq(rig.cq), EBUSY);
	CHECK_EQ(ibv_close_xrcd(rig.xrcd), EBUSY);
	CHECK_OK(ibv_destroy_srq(rig.srq));
	CHECK_EQ(ibv_close_xrcd(rig.xrcd), EBUSY);
	CHECK_OK(ibv_destroy_qp(rig.target->qp));
	CHECK_OK(ibv_close_xrcd(rig.xrcd));
	CHECK_OK(ibv_destroy_cq(rig.cq));
}

CASE(xrc_target_lives_until_its_last_handle_goes)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	uint32_t qpn = rig.target->qp->qp_num;
	struct ibv_qp *opened = NOT_NULL(xrc_target_try_open(rig.xrcd, qpn));

	CHECK_EQ(opened->qp_num, qpn);
	CHECK_REFUSED(xrc_target_try_open(xrcd_private(the_context()), qpn), EINVAL);
	CHECK_REFUSED(xrc_target_try_open(rig.xrcd, rig.initiator->qp->qp_num), EINVAL);
	CHECK_OK(ibv_destroy_qp(rig.target->qp));
	rig.target->qp = opened;
	CHECK_EQ(endpoint_state(rig.target), IBV_QPS_RTS);
	check_delivery(&rig, 1);
	CHECK_OK(ibv_destroy_qp(opened));
	CHECK_REFUSED(xrc_target_try_open(rig.xrcd, qpn), EINVAL);
}

CASE(xrc_target_events_reach_every_handle)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_qp *opened = NOT_NULL(xrc_target_try_open(rig.xrcd, rig.target->qp->qp_num));

	check_refused(&rig, 0);
	expect_event(IBV_EVENT_QP_REQ_ERR, opened);
	CHECK_OK(ibv_destroy_qp(opened));
	CHECK_OK(ibv_destroy_qp(rig.target->qp));
}

CASE(xrc_target_outlives_the_context_that_made_it)
{
	int fd = domain_file();
	struct xrc_rig rig = rig_in(NOT_NULL(xrcd_try_open(the_context(), fd, O_CREAT)));
	struct adapter *maker = adapter_open(NULL, the_adapter()->gid_index);
	struct ibv_xrcd *same = NOT_NULL(xrcd_try_open(maker->context, fd, 0));

	connect_to(&rig, xrc_target_create(maker, same));
	rig.target->qp = NOT_NULL(xrc_target_try_open(rig.xrcd, rig.target->qp->qp_num));
	CHECK_OK(ibv_close_device(maker->context));
	check_delivery(&rig, 1);
	CHECK_OK(ibv_close_device(the_context()));
}

CASE(xrc_domain_follows_the_flags_of_open)
{
	int fd = domain_file();
	struct ibv_xrcd *first;

	CHECK_REFUSED(xrcd_try_open(the_context(), fd, 0), EAGAIN);
	first = NOT_NULL(xrcd_try_open(the_context(), fd, O_CREAT | O_EXCL));
	CHECK_REFUSED(xrcd_try_open(the_context(), fd, O_CREAT | O_EXCL), EINVAL);
	CHECK_OK(ibv_close_xrcd(NOT_NULL(xrcd_try_open(the_context(), dup(fd), 0))));
	CHECK_OK(ibv_close_xrcd(first));
	CHECK_REFUSED(xrcd_try_open(the_context(), fd, 0), EAGAIN);
	CHECK_OK(close(fd));
	CHECK_REFUSED(xrcd_try_open(the_context(), fd, O_CREAT), EBADF);
}

static struct {
	int fd;
	uint32_t qpn, srqn;
} parents;

static void meet_the_parents_domain(struct rig *unused)
{
	struct xrc_rig rig;

	forget_adapter();
	CHECK_REFUSED(xrcd_try_open(the_context(), parents.fd, O_CREAT | O_EXCL), EINVAL);
	rig = rig_in(NOT_NULL(xrcd_try_open(the_context(), parents.fd, 0)));
	check_delivery(&rig, 2);
	CHECK(xrc_srq_number(rig.srq) != parents.srqn);
	CHECK_REFUSED(xrc_target_try_open(rig.xrcd, parents.qpn), EOPNOTSUPP);
	check_refused(&rig, parents.srqn);
}

CASE(xrc_across_processes_is_refused)
{
	struct xrc_rig rig;

	parents.fd = domain_file();
	rig = rig_in(NOT_NULL(xrcd_try_open(the_context(), parents.fd, O_CREAT)));
	parents.qpn = rig.target->qp->qp_num;
	parents.srqn = xrc_srq_number(rig.srq);
	CHECK_OK(run_in_child(meet_the_parents_domain, NULL));
	check_delivery(&rig, 1);
}

CASE(xrc_ends_that_disagree_on_the_psn_fail)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct endpoint *target = xrc_target_create(the_adapter(), rig.xrcd);
	struct endpoint_address address;

	rig.initiator = xrc_initiator_create(the_adapter(), false);
	rig.initiator->options.timeout = 8;
	address = endpoint_address(rig.initiator);
	address.psn -= 100;
	endpoint_connect(rig.initiator, endpoint_address(target));
	endpoint_connect(target, address);
	post_to(&rig, IBV_WR_RDMA_WRITE, xrc_srq_number(rig.srq));
	COMPLETION(rig.initiator->send_cq, IBV_WC_RETRY_EXC_ERR);
}

CASE(xrc_srq_can_overrun_its_cq)
{
	struct xrc_rig rig = rig_in(xrcd_private(the_context()));
	struct ibv_cq *cq = plain_cq(1);
	struct ibv_srq *srq = xrc_srq_create(the_pd(), rig.xrcd, cq);

	for (int i = 0; i < 8; i++)
		xrc_receive(srq, i, region_sge(rig.remote, 0, PAGE));
	for (int i = 0; i < 8; i++)
		post_to(&rig, IBV_WR_SEND, xrc_srq_number(srq));
	expect_event(IBV_EVENT_CQ_ERR, cq);
}
