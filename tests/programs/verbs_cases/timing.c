/* The clock, timestamps, moderation, rate limits and ECE. Only lower bounds on time are checked. */
#include <time.h>

#include "events.h"
#include "rig.h"

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	CHECK_OK(ibv_query_rt_values_ex(the_context(), &values));
	return values.raw_clock.tv_sec * 1000000000ULL + values.raw_clock.tv_nsec;
}

static uint64_t wall_clock(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static uint64_t wall_clock_lead(struct ibv_cq_ex *cq)
{
	return ibv_wc_read_completion_wallclock_ns(cq) - ibv_wc_read_completion_ts(cq);
}

CASE(timestamps_tell_when_each_completion_was_made)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 3,
					    .wc_flags =
						    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
						    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK };
	struct ibv_cq_ex *cq = NOT_NULL(ibv_create_cq_ex(the_context(), &attr));
	struct rig rig = rig_receiving_on(ibv_cq_ex_to_cq(cq));
	uint64_t ticks[4] = { device_clock() }, began = wall_clock(), lead;

	for (int i = 1; i < 4; i++) {
		rig_deliver(&rig, i, 0);
		ticks[i] = device_clock();
	}
	CHECK_OK(ibv_resize_cq(ibv_cq_ex_to_cq(cq), 100));
	CHECK_OK(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
	lead = wall_clock_lead(cq);
	for (int i = 1; i < 4; i++) {
		for (int reading = 0; reading < 100; reading++)
			CHECK_EQ(wall_clock_lead(cq), lead);
		CHECK(ibv_wc_read_completion_ts(cq) > ticks[i - 1]);
		CHECK(ibv_wc_read_completion_ts(cq) < ticks[i]);
		CHECK(ibv_wc_read_completion_wallclock_ns(cq) > began);
		CHECK(ibv_wc_read_completion_wallclock_ns(cq) < wall_clock());
		CHECK_EQ(ibv_next_poll(cq), i < 3 ? 0 : ENOENT);
	}
	ibv_end_poll(cq);
}

CASE(device_clock_runs_at_its_stated_rate)
{
	struct ibv_device_attr_ex attr;
	double outer_start = now_seconds(), inner, outer, measured;
	uint64_t start = device_clock(), ticks;
	double inner_start = now_seconds();

	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
	inner = now_seconds() - inner_start;
	ticks = (device_clock() - start) & attr.completion_timestamp_mask;
	outer = now_seconds() - outer_start;
	measured = ticks / (attr.hca_core_clock * 1e3);
	CHECK(measured > 0.999 * inner && measured < 1.001 * outer);
}

static int moderate(struct ibv_cq *cq, uint16_t count, uint16_t microseconds)
{
	return ibv_modify_cq(
		cq, &(struct ibv_modify_cq_attr){ IBV_CQ_ATTR_MODERATE, { count, microseconds } });
}

CASE(moderated_event_waits_for_its_period)
{
	struct ibv_cq *cq = channel_cq();
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(moderate(cq, 10, 50000));
	for (int round = 0; round < 2; round++) {
		double start = now_seconds();

		CHECK_OK(ibv_req_notify_cq(cq, 0));
		rig_deliver(&rig, round, 0);
		expect_cq_event(cq);
		CHECK(now_seconds() - start >= 0.05);
		SUCCESS(cq);
	}
	CHECK_EQ(ibv_modify_cq(cq, &(struct ibv_modify_cq_attr){ .attr_mask = 2 }), EINVAL);
}

CASE(moderation_takes_the_period_that_the_device_reports)
{
	struct ibv_device_attr_ex attr;

	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	CHECK(attr.cq_mod_caps.max_cq_period > 0);
	CHECK_OK(moderate(channel_cq(), 10, attr.cq_mod_caps.max_cq_period));
}

CASE(moderated_event_comes_though_the_cq_is_armed_again)
{
	struct ibv_cq *cq = channel_cq(), *source;
	struct rig rig = rig_receiving_on(cq);
	void *context;

	CHECK_OK(moderate(cq, 10, 50000));
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_deliver(&rig, 1, 0);
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	CHECK_OK(ibv_get_cq_event(cq->channel, &source, &context));
	ibv_ack_cq_events(source, 1);
	SUCCESS(source);
}

CASE(cq_can_go_while_its_event_waits)
{
	struct ibv_cq *cq = channel_cq();
	int fd = cq->channel->fd;
	struct rig rig = rig_receiving_on(cq);

	CHECK_OK(moderate(cq, 10, 5000));
	CHECK_OK(ibv_req_notify_cq(cq, 0));
	rig_deliver(&rig, 1, 0);
	rig_destroy(&rig);
	CHECK_OK(ibv_destroy_cq(cq));
	CHECK(stays_quiet(fd));
}

static uint32_t rate_limit_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(qp, &attr, IBV_QP_RATE_LIMIT, &init));
	return attr.rate_limit;
}

CASE(rate_limit_is_set_queried_and_lifted)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_qp *qp = rig.a->qp, *fresh = endpoint_create(the_adapter(), rig.a->options)->qp;
	struct ibv_device_attr_ex attr;

	rig_exchange(&rig);
	CHECK_OK(ibv_query_device_ex(the_context(), NULL, &attr));
	CHECK(ibv_is_qpt_supported(attr.packet_pacing_caps.supported_qpts, IBV_QPT_RC));
	CHECK_EQ(
		ibv_modify_qp(qp,
			      &(struct ibv_qp_attr){
				      .rate_limit = attr.packet_pacing_caps.qp_rate_limit_max + 1 },
			      IBV_QP_RATE_LIMIT),
		EINVAL);
	CHECK_EQ(ibv_modify_qp_rate_limit(fresh,
					  &(struct ibv_qp_rate_limit_attr){ .rate_limit = 1 }),
		 EINVAL);
	CHECK_OK(ibv_modify_qp(qp, &(struct ibv_qp_attr){ .rate_limit = 1 }, IBV_QP_RATE_LIMIT));
	CHECK_EQ(rate_limit_of(qp), 1);
	/* At 1 kb/s, the second of these pages has to wait half a minute. */
	rig_post(&rig, IBV_WR_RDMA_WRITE, 1, 2 * PAGE);
	CHECK(cq_stays_empty(rig.a->send_cq));
	CHECK_OK(ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ 0 }));
	CHECK_EQ(rate_limit_of(qp), 0);
	SUCCESS(rig.a->send_cq);
}

/* These would otherwise take header prediction, the responder's way and a datagram's. */
CASE(rate_limit_holds_small_writes_read_responses_and_datagrams)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_SEND };
	struct ibv_qp_rate_limit_attr limit = { .rate_limit = 1000 };
	const int messages = 20;

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct rig rig = rig_of(opcodes[i] == IBV_WR_SEND ? IBV_QPT_UD : IBV_QPT_RC);
		struct endpoint *sender = opcodes[i] == IBV_WR_RDMA_READ ? rig.b : rig.a;
		double start;

		check_context("opcode %d", opcodes[i]);
		rig_exchange(&rig);
		CHECK_OK(ibv_modify_qp_rate_limit(sender->qp, &limit));
		start = now_seconds();
		for (int sent = 0; sent < messages; sent++) {
			rig_post(&rig, opcodes[i], sent, SMALL);
			SUCCESS(rig.a->send_cq);
		}
		CHECK(now_seconds() - start >
		      (messages - 2) * SMALL * 8 / (limit.rate_limit * 1e3));
	}
}

CASE(ece_accepts_only_the_options_that_exist)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_ece ece;

	CHECK_OK(ibv_query_ece(rig.a->qp, &ece));
	CHECK_EQ(ece.vendor_id, the_limits().vendor_id);
	CHECK_EQ(ece.options, 0);
	ece.options = UINT32_MAX;
	CHECK_OK(ibv_set_ece(rig.a->qp, &ece));
	CHECK_EQ(ece.options, 1);
	CHECK_OK(ibv_query_ece(rig.a->qp, &ece));
	CHECK_EQ(ece.options, 1);
	ece.vendor_id++;
	CHECK_EQ(ibv_set_ece(rig.a->qp, &ece), EINVAL);
	rig_exchange(&rig);
}
