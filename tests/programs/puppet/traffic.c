/* Commands that post work, and that report completions and events. */
#include <endian.h>
#include <unistd.h>

#include "common/rendezvous.h"
#include "puppet.h"

static struct ibv_sge requested_sge(void)
{
	return (struct ibv_sge){ argument("address"), argument("length"), argument("lkey") };
}

/* The immediate data numbers the requests of one command from 0. */
static void post_sends(void)
{
	struct endpoint *endpoint = pointer_argument("endpoint");
	struct ibv_sge sge = requested_sge();
	struct ibv_send_wr wr = work_request(endpoint, argument("opcode"), &sge);

	wr.wr_id = argument_or("id", 0);
	work_aim(&wr, argument("target"), argument("rkey"));
	for (uint64_t i = 0; i < argument_or("count", 1); i++) {
		if (wr.opcode == IBV_WR_SEND_WITH_INV || wr.opcode == IBV_WR_LOCAL_INV)
			wr.invalidate_rkey = argument("rkey");
		else
			wr.imm_data = htobe32(i);
		CHECK_OK(work_post(endpoint, &wr));
	}
}

static void post_receives(void)
{
	struct ibv_sge sges[] = { requested_sge(), requested_sge() };
	size_t entries = argument_or("entries", 1);

	CHECK(entries <= ARRAY_SIZE(sges));
	for (uint64_t i = 0; i < argument_or("count", 1); i++)
		CHECK_OK(work_receive(pointer_argument("endpoint"), i, sges, entries));
}

/* Answers with nothing if nothing comes in time, as does take_event(). */
static void take_completion(void)
{
	double deadline = now_seconds() + argument("milliseconds") / 1e3;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(pointer_argument("cq"), 1, &wc)) && now_seconds() < deadline)
		usleep(100);
	CHECK(count >= 0);
	if (!count)
		return;
	answer("status", wc.status);
	answer("number", be32toh(wc.imm_data));
}

static void take_event(void)
{
	struct ibv_async_event event;

	if (!readable_within(adapter->context->async_fd, argument("milliseconds")))
		return;
	CHECK_OK(ibv_get_async_event(adapter->context, &event));
	answer("type", event.event_type);
	answer("port", event.element.port_num);
	answer_pointer("element", event.element.qp);
	ibv_ack_async_event(&event);
}

const struct command traffic_commands[] = {
	{ "post", post_sends },
	{ "receive", post_receives },
	{ "poll", take_completion },
	{ "event", take_event },
	{ NULL, NULL },
};
