/* The end of a stream that checks each delivery and returns its slot. */
#include <endian.h>
#include <inttypes.h>

#include "stream.h"

static void offer_slot(struct stream *stream, struct lane *lane, uint64_t slot)
{
	struct ibv_sge sge =
		region_sge(lane->mr, stream_slot(stream, slot), stream->session->plan.size);

	CHECK_OK(work_receive(lane->endpoint, lane->index, &sge, 1));
}

static struct step next_delivery(struct stream *stream, struct lane *lane)
{
	struct step step;

	do
		step = stream_step(stream, lane, lane->completed++);
	while (step.kind == STEP_READ);
	return step;
}

static void check_delivery(struct stream *stream, struct lane *lane, const struct ibv_wc *wc)
{
	struct step step = next_delivery(stream, lane);
	uint64_t slot = lane->delivered++ % WINDOW;
	uint8_t *data = region_at(lane->mr, stream_slot(stream, slot));

	check_context("lane %u, message %" PRIu64 ", kind %d, %zu bytes", lane->index,
		      lane->completed - 1, step.kind, step.length);
	CHECK_EQ(be32toh(wc->imm_data), (uint32_t)(lane->completed - 1));
	CHECK_EQ(wc->byte_len, step.kind == STEP_WRITE ? 0 : step.length);
	pattern_check(data, step.length, step.seed);
	filler_check(data + step.length, GUARD_BYTES, GUARD);
	memset(data, GUARD, step.length);
	stream->delivered_bytes += step.length;
	offer_slot(stream, lane, slot);
}

static void return_credit(struct lane *lane)
{
	struct ibv_send_wr wr = work_request(lane->endpoint, IBV_WR_SEND_WITH_IMM, NULL);

	wr.wr_id = lane->index;
	wr.imm_data = htobe32(lane->delivered - lane->credited);
	CHECK_OK(work_post(lane->endpoint, &wr));
	lane->credited = lane->delivered;
	lane->crediting = true;
}

static void handle(struct stream *stream, struct lane *lane, const struct ibv_wc *wc)
{
	if (wc->opcode & IBV_WC_RECV)
		check_delivery(stream, lane, wc);
	else
		lane->crediting = false;
	if (!lane->crediting && lane->credited < lane->delivered)
		return_credit(lane);
}

void stream_server(struct stream *stream)
{
	for (uint32_t i = 0; i < stream->session->plan.qps; i++)
		for (int slot = 0; slot < WINDOW; slot++)
			offer_slot(stream, &stream->lanes[i], slot);
	rendezvous_barrier(stream->session->socket);
	stream->last_completion = now_seconds();
	/* The client speaks again only when every delivery has been credited. */
	while (stream_poll(stream, handle) || !readable_within(stream->session->socket, 0))
		;
	stream->bytes = stream->delivered_bytes;
}
