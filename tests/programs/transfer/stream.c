/* What both ends of a stream do alike. */
#include "stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

struct step stream_step(const struct stream *stream, const struct lane *lane, uint64_t number)
{
	const struct plan *plan = &stream->session->plan;
	uint64_t seed = pattern_word(pattern_word(plan->seed, lane->index), number);
	/* Half of the messages are short, so that ACKs coalesce and frames carry several. */
	size_t limit = pattern_word(seed, 0) % 2 ? plan->size : MIN(plan->size, 512);
	size_t length = pattern_word(seed, 1) % (limit + 1);

	return (struct step){
		.kind = pattern_word(seed, 2) % STEP_KINDS,
		.length = length,
		.read_offset = pattern_word(seed, 3) % (plan->size - length + 1),
		.seed = seed,
	};
}

size_t stream_slot(const struct stream *stream, uint64_t slot)
{
	return slot * (stream->session->plan.size + GUARD_BYTES);
}

int stream_poll(struct stream *stream,
		void (*handle)(struct stream *stream, struct lane *lane, const struct ibv_wc *wc))
{
	struct ibv_wc wcs[WINDOW];
	int count = ibv_poll_cq(stream->cq, WINDOW, wcs);

	CHECK(count >= 0);
	if (count) {
		double now = now_seconds();

		stream->longest_gap = MAX(stream->longest_gap, now - stream->last_completion);
		stream->last_completion = now;
	} else {
		check_deadline(__FILE__, __LINE__, "a completion",
			       stream->last_completion + PATIENCE_SECONDS);
	}
	for (int i = 0; i < count; i++) {
		if (wcs[i].status != IBV_WC_SUCCESS)
			FAIL("QP %u: %s", wcs[i].qp_num, ibv_wc_status_str(wcs[i].status));
		CHECK(wcs[i].wr_id < stream->session->plan.qps);
		handle(stream, &stream->lanes[wcs[i].wr_id], &wcs[i]);
	}
	return count;
}

static void open_lane(struct stream *stream, uint32_t index)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct session *session = stream->session;
	struct lane *lane = &stream->lanes[index];

	options.send_cq = options.recv_cq = stream->cq;
	/* Close enough to the end that any but the shortest stream wraps. */
	options.psn = 0xffffff - pattern_word(session->plan.seed, index) % 1000;
	lane->index = index;
	lane->endpoint = session_connect(session, options);
	lane->mr = region_create(session->adapter->pd, stream_slot(stream, WINDOW + 1), ACCESS_ALL);
	memset(lane->mr->addr, GUARD, lane->mr->length);
	pattern_fill(region_at(lane->mr, stream_slot(stream, READ_SLOT)), session->plan.size,
		     index);
	lane->remote = session_share(session, lane->mr, 0, 0);
}

static void report(struct stream *stream)
{
	uint64_t theirs;

	rendezvous_swap(stream->session->socket, &stream->delivered_bytes, &theirs, sizeof(theirs));
	CHECK_EQ(stream->delivered_bytes, theirs);
	printf("bytes: %" PRIu64 "\n", stream->bytes);
	printf("longest gap: %.3f ms\n", stream->longest_gap * 1000);
}

void run_stream(struct session *session)
{
	uint32_t qps = session->plan.qps;
	struct stream stream = {
		.session = session,
		.cq = NOT_NULL(
			ibv_create_cq(session->adapter->context, 2 * WINDOW * qps, NULL, NULL, 0)),
		.lanes = NOT_NULL(calloc(qps, sizeof(struct lane))),
	};

	for (uint32_t i = 0; i < qps; i++)
		open_lane(&stream, i);
	if (session->server)
		stream_server(&stream);
	else
		stream_client(&stream);
	report(&stream);
	for (uint32_t i = 0; i < qps; i++) {
		session_disconnect(session, stream.lanes[i].endpoint);
		region_destroy(stream.lanes[i].mr);
	}
	CHECK_OK(ibv_destroy_cq(stream.cq));
	free(stream.lanes);
}
