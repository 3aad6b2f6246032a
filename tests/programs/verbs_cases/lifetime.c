/* An object cannot go while another depends on it, and can as soon as none does. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "events.h"
#include "rig.h"

CASE(pd_is_busy_with_each_kind_of_object)
{
	struct ibv_ah_attr route = adapter_route(the_adapter(), the_adapter()->gid);
	struct ibv_qp_init_attr attr = plain_qp_attr(IBV_QPT_RC);
	struct ibv_pd *pd = the_pd();
	void *object;

	object = region_create(pd, PAGE, 0);
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	region_destroy(object);
	object = NOT_NULL(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	CHECK_OK(ibv_dealloc_mw(object));
	object = NOT_NULL(ibv_create_ah(pd, &route));
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	CHECK_OK(ibv_destroy_ah(object));
	object = plain_srq(4);
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	CHECK_OK(ibv_destroy_srq(object));
	object = NOT_NULL(ibv_create_qp(pd, &attr));
	CHECK_EQ(ibv_dealloc_pd(pd), EBUSY);
	CHECK_OK(ibv_destroy_qp(object));
	CHECK_OK(ibv_dealloc_pd(pd));
}

CASE(cq_and_srq_are_busy_with_a_qp)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;

	options.send_cq = plain_cq(8);
	options.recv_cq = plain_cq(8);
	options.srq = plain_srq(4);
	rig = rig_with(endpoint_defaults(IBV_QPT_RC), options);
	CHECK_EQ(ibv_destroy_cq(options.send_cq), EBUSY);
	CHECK_EQ(ibv_destroy_cq(options.recv_cq), EBUSY);
	CHECK_EQ(ibv_destroy_srq(options.srq), EBUSY);
	rig_exchange(&rig);
	rig_destroy(&rig);
	CHECK_OK(ibv_destroy_cq(options.send_cq));
	CHECK_OK(ibv_destroy_cq(options.recv_cq));
	CHECK_OK(ibv_destroy_srq(options.srq));
}

static void check_cq_events_withdrawn(void)
{
	struct ibv_cq *cq = channel_cq();
	struct ibv_comp_channel *channel = cq->channel;
	struct ibv_cq *other = NOT_NULL(ibv_create_cq(the_context(), 8, NULL, channel, 0));
	struct rig rig = rig_receiving_on(cq), other_rig = rig_receiving_on(other);

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	CHECK_OK(ibv_req_notify_cq(other, 0));
	rig_deliver(&rig, 1, 0);
	await_readable(channel->fd);
	rig_deliver(&other_rig, 2, 0);
	rig_destroy(&rig);
	CHECK_OK(ibv_destroy_cq(cq));
	expect_cq_event(other);
	CHECK(stays_quiet(channel->fd));
	CHECK_EQ(ibv_destroy_comp_channel(channel), EBUSY);
	rig_destroy(&other_rig);
	CHECK_OK(ibv_destroy_cq(other));
	CHECK_OK(ibv_destroy_comp_channel(channel));
}

static void check_async_events_withdrawn(void)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct ibv_async_event event;
	struct rig rig;

	options.srq = plain_srq(4);
	rig = rig_with(endpoint_defaults(IBV_QPT_RC), options);
	endpoint_move(rig.b, IBV_QPS_ERR);
	await_readable(the_context()->async_fd);
	rig_destroy(&rig);
	CHECK(stays_quiet(the_context()->async_fd));
	make_nonblocking(the_context()->async_fd);
	CHECK_FAILS(ibv_get_async_event(the_context(), &event), -1, EAGAIN);
}

CASE(unread_cq_events_are_withdrawn)
{
	check_cq_events_withdrawn();
}

CASE(unread_async_events_are_withdrawn)
{
	check_async_events_withdrawn();
}

/* Linux before 5.8 and gVisor cannot read these descriptors with RWF_NOWAIT. */
CASE(unread_events_are_withdrawn_on_an_old_kernel)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_preadv2, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(steps), steps };

	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	check_cq_events_withdrawn();
	check_async_events_withdrawn();
}
