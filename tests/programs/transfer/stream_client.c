/* The end of a stream that posts the messages and checks what its READs fetch. */
#include <endian.h>
#include <stdio.h>
#include <unistd.h>

#include "stream.h"

static const enum ibv_wr_opcode opcodes[STEP_KINDS] = {
	[STEP_SEND] = IBV_WR_SEND_WITH_IMM,
	[STEP_WRITE] = IBV_WR_RDMA_WRITE,
	[STEP_WRITE_WITH_IMM] = IBV_WR_RDMA_WRITE_WITH_IMM,
	[STEP_READ] = IBV_WR_RDMA_READ,
};

static void post_step(struct stream *stream, struct lane *lane)
{
	struct step step = stream_step(stream, lane, lane->posted);
	size_t slot = stream_slot(stream, lane->posted % WINDOW), target;
	struct ibv_sge sge = region_sge(lane->mr, slot, step.length);
	struct ibv_send_wr wr =
		work_request(lane->endpoint, opcodes[step.kind], step.length ? &sge : NULL);
	struct ibv_send_wr announcement = work_request(lane->endpoint, IBV_WR_SEND_WITH_IMM, NULL);

	wr.wr_id = announcement.wr_id = lane->index;
	wr.imm_data = announcement.imm_data = htobe32(lane->posted++);
	if (step.kind == STEP_READ) {
		memset(region_at(lane->mr, slot), GUARD, step.length + GUARD_BYTES);
		target = stream_slot(stream, READ_SLOT) + step.read_offset;
	} else {
		pattern_fill(region_at(lane->mr, slot), step.length, step.seed);
		target = stream_slot(stream, lane->delivered++ % WINDOW);
		stream->delivered_bytes += step.length;
	}
	if (step.kind == STEP_WRITE) {
		wr.send_flags = 0;
		wr.next = &announcement;
	}
	work_aim(&wr, lane->remote.address + target, lane->remote.rkey);
	CHECK_OK(work_post(lane->endpoint, &wr));
	stream->bytes += step.length;
}

static void complete_step(struct stream *stream, struct lane *lane, const struct ibv_wc *wc)
{
	struct step step = stream_step(stream, lane, lane->completed);
	uint8_t *data = region_at(lane->mr, stream_slot(stream, lane->completed % WINDOW));
	size_t source = stream_slot(stream, READ_SLOT) + step.read_offset;

	CHECK(lane->completed++ < lane->posted);
	CHECK_EQ(wc->opcode == IBV_WC_RDMA_READ, step.kind == STEP_READ);
	if (step.kind == STEP_READ) {
		bytes_check(data, region_at(lane->mr, source), step.length);
		filler_check(data + step.length, GUARD_BYTES, GUARD);
	}
}

static void handle(struct stream *stream, struct lane *lane, const struct ibv_wc *wc)
{
	if (wc->opcode != IBV_WC_RECV) {
		complete_step(stream, lane, wc);
		return;
	}
	lane->credited += be32toh(wc->imm_data);
	CHECK(lane->credited <= lane->delivered);
	CHECK_OK(work_receive(lane->endpoint, lane->index, NULL, 0));
}

static bool has_more(const struct stream *stream)
{
	const struct plan *plan = &stream->session->plan;

	return plan->until_input ? !readable_within(STDIN_FILENO, 0) : stream->bytes < plan->bytes;
}

static bool has_room(const struct lane *lane)
{
	return lane->posted - lane->completed < WINDOW && lane->delivered - lane->credited < WINDOW;
}

void stream_client(struct stream *stream)
{
	struct lane *end = stream->lanes + stream->session->plan.qps, *lane;

	for (lane = stream->lanes; lane < end; lane++)
		for (int i = 0; i < WINDOW; i++)
			CHECK_OK(work_receive(lane->endpoint, lane->index, NULL, 0));
	rendezvous_barrier(stream->session->socket);
	puts("streaming");
	stream->last_completion = now_seconds();
	while (has_more(stream)) {
		for (lane = stream->lanes; lane < end; lane++)
			if (has_room(lane))
				post_step(stream, lane);
		stream_poll(stream, handle);
	}
	for (lane = stream->lanes; lane < end; lane++)
		while (lane->completed < lane->posted || lane->credited < lane->delivered)
			stream_poll(stream, handle);
}
