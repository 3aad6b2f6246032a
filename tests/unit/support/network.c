/* Carries frames between the two ends, and moves the clock from one event to the next. */
#include <assert.h>
#include <stdlib.h>

#include "base/gather.h"
#include "support/dice.h"
#include "support/pair.h"

#define MAX_DELAY (40 * LATENCY)
#define MAX_STEPS 1000000 /* of one settle(); more means a livelock */

struct flight {
	struct list node;
	uint64_t arrival;
	struct end *to;
	struct flow flow;
	struct packet frame;
	uint8_t payload[];
};

struct weather weather;
uint64_t now;
static struct list flights = LIST_INIT(flights); /* by arrival */

void network_clear(void)
{
	list_for_each(flight, &flights, struct flight, node)
		free(flight);
	list_init(&flights);
	weather = (struct weather){ 0 };
	now = SECOND;
}

static bool happens(uint32_t per_thousand)
{
	return per_thousand && roll(&weather.dice, 1000) < per_thousand;
}

static void launch(struct end *from, const struct packet *frame)
{
	struct flight *flight = calloc(1, sizeof(*flight) + frame->length);
	struct list *later = &flights;
	uint8_t headers[MAX_HEADER_SIZE];

	flight->arrival = now + LATENCY;
	if (happens(weather.delayed))
		flight->arrival += roll(&weather.dice, MAX_DELAY);
	flight->to = from->peer;
	flight->flow = from->qp.path.flow;
	flight->flow.traffic_class = from->marks_congestion ? ECN_CONGESTED : ECN_CAPABLE;
	flight->frame = (struct packet){ .span = frame->span,
					 .mtu = frame->mtu,
					 .length = frame->length,
					 .payload = memcpy(flight->payload, frame->payload,
							   frame->length) };
	/* Only what the headers can say gets across. */
	packet_encode_headers(frame, headers);
	packet_decode_headers(headers[0], headers, &flight->frame);
	while (later->prev != &flights &&
	       container_of(later->prev, struct flight, node)->arrival > flight->arrival)
		later = later->prev;
	list_append(later, &flight->node);
}

static void route(struct end *from, const struct packet *frame)
{
	struct packet packet;

	if (from->losses && ((from->lost_psn - frame->psn) & PSN_MASK) < frame->span) {
		from->losses--;
		for (uint32_t i = 0; i < frame->span; i++) {
			packet_slice(frame, i, &packet);
			if (packet.psn != from->lost_psn)
				launch(from, &packet);
		}
	} else if (!happens(weather.lost)) {
		launch(from, frame);
		if (happens(weather.duplicated))
			launch(from, frame);
	}
}

int network_transmit(struct end *from, const struct packet *frame, struct iovec *payload)
{
	static uint8_t bytes[MEMORY_SIZE];
	struct packet loaded = *frame;

	assert(frame->span >= 1 && frame->span <= setup.frame_packets && !from->path_full);
	assert(frame->length <= frame->span * from->qp.mtu && frame->psn <= PSN_MASK);
	if (gather_read(&(struct gather){ payload }, bytes, frame->length))
		return -EFAULT;
	for (uint32_t i = 0; i < frame->span; i++) {
		struct sent *sent = &from->trace[from->packets_sent++ % TRACE_LENGTH];

		sent->time = now;
		packet_slice(frame, i, &sent->packet);
	}
	loaded.payload = bytes;
	route(from, &loaded);
	return 0;
}

static uint64_t next_arrival(void)
{
	return list_empty(&flights) ? NEVER : list_first(&flights, struct flight, node)->arrival;
}

static void move_clock(uint64_t time)
{
	now = time;
	if (!setup.lazy_clock)
		a.transport.now = b.transport.now = now;
}

bool step(uint64_t until)
{
	uint64_t next;

	serve(&a);
	serve(&b);
	if (list_empty(&flights)) { /* the last moment for a lazy clock */
		read_clock(&a);
		read_clock(&b);
	}
	next = min_u64(next_arrival(), min_u64(qp_deadline(&a.qp), qp_deadline(&b.qp)));
	if (next > until)
		return false;
	move_clock(max_u64(now, next));
	while (next_arrival() <= now) {
		struct flight *flight = list_first(&flights, struct flight, node);

		list_remove(&flight->node);
		deliver(flight->to, &flight->frame, &flight->flow);
		free(flight);
	}
	return true;
}

void run_for(uint64_t duration)
{
	uint64_t until = now + duration;

	while (step(until))
		;
	move_clock(until);
}

void settle(void)
{
	/* An ACK timeout of zero sets a deadline that stands for never. */
	for (uint32_t steps = 0; step(NEVER / 2); steps++)
		assert(steps < MAX_STEPS);
}

void forge(struct end *to, struct packet packet)
{
	packet.span = 1;
	packet.dest_qp = to->qp.qpn;
	if (!packet.pkey)
		packet.pkey = DEFAULT_PKEY;
	if (!packet.payload)
		packet.payload = to->peer->memory;
	deliver(to, &packet, &to->peer->qp.path.flow);
}
