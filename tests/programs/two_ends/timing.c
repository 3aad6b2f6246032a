/* Timestamps and CQ moderation. Only lower bounds on time are checked. */
#include "two_ends.h"

#define PERIOD 20000 /* microseconds */
#define COUNT 3

static struct endpoint *connect_on(struct side *side, struct ibv_cq *cq)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);

	options.send_cq = options.recv_cq = cq;
	return side_connect(side, endpoint_create(side->adapter, options));
}

/* Empty SENDs from the client. Their completions are left to the caller, at both ends. */
static void start_messages(struct side *side, struct endpoint *endpoint, int count)
{
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND, NULL);

	for (int i = 0; side->serves && i < count; i++)
		CHECK_OK(work_receive(endpoint, i, NULL, 0));
	rendezvous_barrier(side->socket);
	for (int i = 0; !side->serves && i < count; i++)
		CHECK_OK(work_post(endpoint, &wr));
}

static uint64_t device_clock(struct ibv_context *context)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	CHECK_OK(ibv_query_rt_values_ex(context, &values));
	return values.raw_clock.tv_sec * 1000000000ULL + values.raw_clock.tv_nsec;
}

void case_timestamps(struct side *side)
{
	struct ibv_context *context = side->adapter->context;
	struct ibv_cq_init_attr_ex attr = { .cqe = 8,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct ibv_cq_ex *cq = NOT_NULL(ibv_create_cq_ex(context, &attr));
	struct endpoint *endpoint = connect_on(side, ibv_cq_ex_to_cq(cq));

	for (int i = 0; i < COUNT; i++) {
		uint64_t before = device_clock(context);

		start_messages(side, endpoint, 1);
		WAIT_UNTIL(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
		CHECK_EQ(cq->status, IBV_WC_SUCCESS);
		CHECK(ibv_wc_read_completion_ts(cq) > before);
		CHECK(ibv_wc_read_completion_ts(cq) <= device_clock(context));
		ibv_end_poll(cq);
	}
}

static void await_moderated(struct side *side, struct endpoint *endpoint, int messages)
{
	struct ibv_cq *cq = endpoint->recv_cq;
	double start = now_seconds();
	struct ibv_wc completions[COUNT];
	bool period_is_over;
	void *context;
	int found;

	CHECK_OK(ibv_req_notify_cq(cq, 0));
	start_messages(side, endpoint, messages);
	CHECK_OK(ibv_get_cq_event(cq->channel, &cq, &context));
	period_is_over = now_seconds() - start >= PERIOD / 1e6;
	ibv_ack_cq_events(cq, 1);
	found = ibv_poll_cq(cq, COUNT, completions);
	CHECK(found == COUNT || (found > 0 && period_is_over));
	for (; found < messages; found++)
		SUCCESS(cq);
}

void case_moderation(struct side *side)
{
	struct ibv_context *context = side->adapter->context;
	struct ibv_comp_channel *channel = NOT_NULL(ibv_create_comp_channel(context));
	struct ibv_cq *cq = NOT_NULL(ibv_create_cq(context, 8, NULL, channel, 0));
	struct endpoint *endpoint = connect_on(side, cq);

	CHECK_OK(ibv_modify_cq(
		cq, &(struct ibv_modify_cq_attr){ IBV_CQ_ATTR_MODERATE, { COUNT, PERIOD } }));
	for (int messages = 1; messages <= COUNT; messages++)
		await_moderated(side, endpoint, messages);
}
