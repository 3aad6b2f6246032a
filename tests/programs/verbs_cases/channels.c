/* When a completion channel gives an event, and when it does not. */
#include "events.h"
#include "rig.h"

CASE(channel_gives_one_event_for_each_request)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	rig_exchange(&rig);
	CHECK(stays_quiet(cq->channel->fd));
	for (int i = 0; i < 3; i++) {
		CHECK_OK(ibv_req_notify_cq(cq, 0));
		rig_exchange(&rig);
		rig_exchange(&rig);
		expect_cq_event(cq);
		CHECK(stays_quiet(cq->channel->fd));
	}
}

CASE(nonblocking_channel_says_try_again)
{
	struct ibv_cq *cq = channel_cq(), *source;
	void *context;

	make_nonblocking(cq->channel->fd);
	CHECK_FAILS(ibv_get_cq_event(cq->channel, &source, &context), -1, EAGAIN);
}

CASE(solicited_only_waits_for_the_flag)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(ibv_req_notify_cq(cq, 1));
	rig_exchange(&rig);
	CHECK(stays_quiet(cq->channel->fd));
	rig_deliver(&rig, 1, IBV_SEND_SOLICITED);
	expect_cq_event(cq);
}

CASE(solicited_only_wakes_for_an_error)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(ibv_req_notify_cq(cq, 1));
	rig_receive(&rig, 1, SMALL);
	endpoint_move(rig.b, IBV_QPS_ERR);
	expect_cq_event(cq);
	COMPLETION(cq, IBV_WC_WR_FLUSH_ERR);
}

CASE(solicited_only_does_not_narrow_an_earlier_request)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	CHECK_OK(ibv_req_notify_cq(cq, 1));
	rig_exchange(&rig);
	expect_cq_event(cq);
}

/* The retry that delivers this message needs a timer, and nobody polls. */
CASE(work_goes_on_while_the_program_sleeps_on_a_channel)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_post(&rig, IBV_WR_SEND, 1, RIG_BYTES);
	CHECK(stays_quiet(cq->channel->fd));
	rig_receive(&rig, 2, RIG_BYTES);
	expect_cq_event(cq);
	CHECK_EQ(SUCCESS(cq).byte_len, RIG_BYTES);
}

static void check_arming(struct ibv_cq *cq, bool solicited_only, bool gives_event)
{
	CHECK_OK(ibv_req_notify_cq(cq, solicited_only));
	if (gives_event)
		expect_cq_event(cq);
	CHECK(stays_quiet(cq->channel->fd));
}

/* As mlx5 does. UCX arms after its last poll, and then sleeps without another. */
CASE(arming_reports_completions_that_no_event_has)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	for (uint64_t id = 0; id < 3; id++) {
		rig_deliver(&rig, id, 0);
		CHECK(stays_quiet(cq->channel->fd));
		check_arming(cq, false, true);
	}
	for (uint64_t id = 0; id < 3; id++)
		CHECK_EQ(SUCCESS(cq).wr_id, id);
}

/* Or a program that arms before it polls would wake twice for each completion. */
CASE(arming_does_not_report_a_completion_twice)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_deliver(&rig, 1, 0);
	expect_cq_event(cq);
	check_arming(cq, false, false);
	rig_deliver(&rig, 2, 0);
	expect_cq_event(cq);
}

CASE(arming_for_solicited_reports_those_alone)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	rig_deliver(&rig, 1, IBV_SEND_SOLICITED);
	rig_deliver(&rig, 2, 0);
	check_arming(cq, true, true);
	rig_deliver(&rig, 3, IBV_SEND_SOLICITED);
	rig_deliver(&rig, 4, 0);
	for (uint64_t id = 1; id <= 3; id++)
		CHECK_EQ(SUCCESS(cq).wr_id, id);
	check_arming(cq, true, false);
	check_arming(cq, false, true);
}

CASE(arming_for_solicited_reports_a_failure)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	rig_receive(&rig, 1, SMALL);
	endpoint_move(rig.b, IBV_QPS_ERR);
	check_arming(cq, true, true);
	COMPLETION(cq, IBV_WC_WR_FLUSH_ERR);
}
