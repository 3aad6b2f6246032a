/* Numbered packets between the lanes of lanes.h, moved as a lane's progress would move them. */
#pragma once

#include <stdio.h>

#include "lanes.h"
#include "support/unit.h"

#define MAX_ARRIVALS 16384

static struct arrival {
	struct packet packet; /* without its payload */
	struct envelope envelope;
} arrivals[MAX_ARRIVALS];
static uint32_t arrival_count;
/* Called in the midst of each delivery. */
static void (*on_delivery)(struct test_lane *lane, const struct packet *packet);

static inline void start(void)
{
	lanes_start();
	on_delivery = NULL;
}

/* Each packet's bytes are the low byte of its PSN. */
static inline void send_frame(struct test_lane *from, struct route *route, uint32_t psn,
			      uint32_t length)
{
	static uint8_t bytes[MAX_FRAME_PAYLOAD];
	struct packet frame = { .opcode = OP_SEND_ONLY,
				.span = align_up(length, TEST_MTU) / TEST_MTU,
				.pkey = DEFAULT_PKEY,
				.dest_qp = route->dest_qpn,
				.psn = psn,
				.length = length,
				.mtu = TEST_MTU };

	for (uint32_t i = 0; i < length; i++)
		bytes[i] = psn + i / TEST_MTU;
	assert_int_equal(link_send(from->link, route, &frame, GATHER(bytes, length)), 0);
	link_flush(from->link);
}

static inline void send_one(struct test_lane *from, struct test_lane *to, uint32_t psn)
{
	struct route *route = route_between(from, to);

	assert_true(link_room(from->link, route));
	send_frame(from, route, psn, 8);
}

/* Returns how many frames it took. */
static inline uint32_t fill_ring(struct test_lane *from, struct test_lane *to)
{
	uint32_t frames = 0;

	while (link_room(from->link, route_between(from, to)))
		send_frame(from, &from->route, frames++, TEST_MTU);
	return frames;
}

static inline void deliver(struct test_lane *lane, const struct transit *transit)
{
	const struct packet *packet = &transit->packet;

	if (on_delivery)
		on_delivery(lane, packet);
	assert_int_equal(packet->dest_qp, lane->qpn);
	for (uint32_t i = 0; !packet->placed && i < packet->length; i++)
		assert_int_equal(packet->payload[i], (uint8_t)(packet->psn + i / TEST_MTU));
	assert_true(arrival_count < MAX_ARRIVALS);
	arrivals[arrival_count++] = (struct arrival){ *packet, *transit->envelope };
}

static inline void deliver_staged(struct test_lane *lane)
{
	struct transit transit;

	while (link_next_staged(lane->link, &transit))
		deliver(lane, &transit);
}

/* Empties the inbox into `arrivals`, then lets go of what is due. Returns how many arrived. */
static inline uint32_t progress(struct test_lane *lane)
{
	struct link *link = refreshed(lane);
	struct transit transit = { 0 };
	struct inbox_pass pass;

	arrival_count = 0;
	while (inbox_waiting(link)) {
		for (inbox_begin(link, &pass); inbox_next(link, &pass, &transit);) {
			if (link_admit(link, &transit))
				deliver(lane, &transit);
			else
				deliver_staged(lane);
		}
	}
	if (link_deadline(link) <= link_time) {
		stage_expire(link);
		deliver_staged(lane);
	}
	link_flush(link);
	return arrival_count;
}

/* `psns` is as in "1 0 2", with each packet of a frame. */
#define expect_arrivals(lane, psns) assert_string_equal(arriving_psns(lane), psns)

static inline const char *arriving_psns(struct test_lane *lane)
{
	static char text[256];
	int length = 0;

	text[0] = '\0';
	assert_true(progress(lane) < sizeof(text) / 10);
	for (uint32_t i = 0; i < arrival_count; i++)
		for (uint32_t k = 0; k < arrivals[i].packet.span; k++)
			length += snprintf(text + length,
					   sizeof(text) - min_u64(length, sizeof(text)), "%s%u",
					   length ? " " : "", arrivals[i].packet.psn + k);
	return text;
}

static inline uint64_t wake_ups(const struct test_lane *lane)
{
	uint64_t count = 0;

	raw_read(lane->wake, &count, sizeof(count));
	return count;
}

static inline void set_port(unsigned int device, bool active)
{
	state->devices[device].active = active;
	state_withdraw_routes(state);
}
