/* Each end of a ring chooses its way by itself, so every pairing must carry the same frames. */
#include "link/predicted.h"

#include <sys/mman.h>

#include "base/guard.h"
#include "support/dice.h"
#include "traffic.h"

#define SEEDS 4
#define LAPS 12
#define ROUTES 3 /* the first two share an envelope */

enum way_taken {
	GENERAL,
	PREDICTED,
	EITHER
};

static const uint8_t opcodes[] = { OP_SEND_ONLY, OP_WRITE_ONLY, OP_ACKNOWLEDGE };
static uint8_t memory[2 * MAX_MTU];
static struct route routes[ROUTES], route_back;
static uint64_t qp_counters[NAMED_COUNTERS];
static struct tally {
	uint64_t seed, bytes, envelope_id;
	uint32_t written, read, read_as_predicted, hop_limit;
} tally;

static uint8_t hop_limit_of(uint32_t route)
{
	return route < 2 ? 10 : 20;
}

static void connect_lanes(uint64_t seed)
{
	struct path path;

	start();
	tally = (struct tally){ .seed = seed };
	memset(qp_counters, 0, sizeof(qp_counters));
	roll_bytes(&seed, memory, sizeof(memory));
	path = alice->path;
	for (uint32_t i = 0; i < ROUTES; i++) {
		path.flow.hop_limit = hop_limit_of(i);
		routes[i] = (struct route){ .qpn = alice->qpn, .qp_counters = qp_counters };
		route_decide(refreshed(alice), &routes[i], &path, bob->qpn, MAX_MTU);
		assert_true(route_is_predictable(alice->link, &routes[i]));
	}
	path = (struct path){ .flow = { .sgid = path.flow.dgid, .dgid = path.flow.sgid },
			      .device = 1,
			      .socket = -1 };
	route_decide(refreshed(bob), &route_back, &path, alice->qpn, MAX_MTU);
	progress(bob); /* so that it knows of the ring */
}

/* Everything about a frame follows from the seed and its number. */
static uint32_t route_of(uint32_t n)
{
	return roll(&(uint64_t){ tally.seed << 32 | n / 150 }, ROUTES);
}

static struct packet frame_with(uint8_t opcode, uint32_t n)
{
	static const uint32_t limits[] = { 26, 300, MAX_MTU + 1 };
	struct packet frame = {
		.opcode = opcode, .span = 1, .pkey = DEFAULT_PKEY, .dest_qp = bob->qpn, .psn = n
	};
	uint64_t dice = ~(tally.seed << 32 | n);

	if (opcode == OP_ACKNOWLEDGE) {
		frame.syndrome = AETH_ACK_UNLIMITED;
		frame.msn = n + 1;
		return frame;
	}
	frame.ack_request = true;
	frame.length = n % 16 ? roll(&dice, limits[n % 3]) : MAX_MTU;
	frame.payload = memory + n % MAX_MTU;
	frame.va = dice;
	frame.rkey = n + 2;
	frame.dma_length = n + 3;
	return frame;
}

static struct packet frame_number(uint32_t n)
{
	return frame_with(opcodes[roll(&(uint64_t){ tally.seed + n }, ARRAY_SIZE(opcodes))], n);
}

static bool send_predicted(const struct route *route, const struct packet *frame)
{
	uint64_t position;

	if (!link_send_predicted(route, frame, &position))
		return false;
	assert_int_equal(position, link_sent_position(alice->link, route));
	return true;
}

/* Returns false if the ring is full. As on a lane, the general way follows a failed prediction. */
static bool write_next(bool predicts)
{
	struct route *route = &routes[route_of(tally.written)];
	struct packet frame = frame_number(tally.written);

	if (!predicts || !send_predicted(route, &frame)) {
		if (!link_room(alice->link, route))
			return false;
		assert_int_equal(
			link_send(alice->link, route, &frame, GATHER(frame.payload, frame.length)),
			0);
	}
	tally.written++;
	tally.bytes += packet_wire_size(&frame, &route->envelope.flow);
	return true;
}

static void expect_next(const struct packet *packet, const struct envelope *envelope)
{
	struct packet frame = frame_number(tally.read);

	assert_int_equal(packet->psn, frame.psn);
	assert_int_equal(packet->opcode, frame.opcode);
	assert_int_equal(packet->dest_qp, frame.dest_qp);
	assert_int_equal(packet->span, 1);
	assert_int_equal(packet->length, frame.length);
	assert_true(!frame.length || !memcmp(packet->payload, frame.payload, frame.length));
	if (frame.opcode == OP_WRITE_ONLY)
		assert_true(packet->va == frame.va && packet->rkey == frame.rkey &&
			    packet->dma_length == frame.dma_length);
	assert_non_null(envelope);
	assert_int_equal(envelope->flow.hop_limit, hop_limit_of(route_of(tally.read++)));
}

static void read_generally(void)
{
	struct transit transit = { 0 };
	struct inbox_pass pass;

	for (inbox_begin(bob->link, &pass); inbox_next(bob->link, &pass, &transit);) {
		const struct packet *packet = &transit.packet;
		struct packet frame = frame_number(tally.read);

		assert_true(link_admit(bob->link, &transit));
		expect_next(packet, transit.envelope);
		/* The predicted reader has no use for these. */
		assert_true(!packet->solicited && !packet->placed && packet->pkey == DEFAULT_PKEY);
		assert_int_equal(packet->ack_request, frame.ack_request);
		assert_int_equal(packet->syndrome, frame.syndrome);
		assert_true(frame.opcode != OP_ACKNOWLEDGE || packet->msn == frame.msn);
	}
}

static bool read_predicted(struct inlet *inlet)
{
	uint8_t opcode = frame_number(tally.read).opcode;
	struct packet packet;

	if (inlet_opcode(inlet) != opcode) /* an envelope or a wrap */
		return false;
	assert_true(inlet_read_predicted(inlet, opcode, &packet));
	expect_next(&packet, inlet_envelope(inlet));
	if (inlet_envelope(inlet)->flow.hop_limit != tally.hop_limit)
		assert_int_not_equal(inlet_envelope_id(inlet), tally.envelope_id);
	tally.hop_limit = inlet_envelope(inlet)->flow.hop_limit;
	tally.envelope_id = inlet_envelope_id(inlet);
	tally.read_as_predicted++;
	inlet_pass_predicted(inlet, &route_back, &packet, route_wire_size(&route_back, &packet));
	return true;
}

static bool predicts(enum way_taken way, uint64_t *dice)
{
	return way == EITHER ? roll(dice, 64) : way == PREDICTED;
}

static void read_up_to(uint32_t end, enum way_taken way, uint64_t *dice)
{
	while (tally.read < end) {
		struct inlet *inlet = inbox_find_waiting(bob->link, NULL);

		assert_non_null(inlet);
		if (!predicts(way, dice) || !read_predicted(inlet))
			read_generally();
		inlet_release(bob->link, inlet);
	}
}

static void expect_counts(const uint64_t *cells, enum counter packets_cell)
{
	assert_int_equal(cells[packets_cell], tally.written);
	assert_int_equal(cells[packets_cell + 1], tally.bytes);
}

static void expect_all_counted(void)
{
	const uint64_t *sent = link_counters(alice->link, 0)->cells;
	const uint64_t *received = link_counters(bob->link, 1)->cells;

	expect_counts(qp_counters, COUNTER_TX_PKTS);
	expect_counts(sent, COUNTER_TX_PKTS);
	expect_counts(sent, member_counter(0, MEMBER_TX_PKTS));
	expect_counts(received, COUNTER_RX_PKTS);
	expect_counts(received, COUNTER_RX_ROCE_ONLY_PKTS);
	expect_counts(received, member_counter(0, MEMBER_RX_PKTS));
}

/* Every other burst goes on until the ring is full. */
static void exchange_frames(enum way_taken writer, enum way_taken reader)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		uint64_t dice = seed;

		connect_lanes(seed);
		for (uint32_t burst = 0; tally.bytes < LAPS * FRAME_RING_SIZE; burst++) {
			uint32_t left = burst % 2 ? roll(&dice, 200) : UINT32_MAX;

			while (left-- && write_next(predicts(writer, &dice)))
				assert_true(link_sent_position(alice->link, routes) <=
					    inbox_position(bob->link, alice->number) +
						    FRAME_RING_SIZE);
			read_up_to(tally.read + roll(&dice, tally.written - tally.read + 1), reader,
				   &dice);
		}
		read_up_to(tally.written, reader, &dice);
		expect_all_counted();
		if (reader != GENERAL)
			assert_true(tally.read_as_predicted > tally.read / 4);
	}
}

TEST(the_general_reader_takes_what_the_predicted_writer_sends)
{
	exchange_frames(PREDICTED, GENERAL);
}

TEST(the_predicted_reader_takes_what_the_general_writer_sends)
{
	exchange_frames(GENERAL, PREDICTED);
}

TEST(both_ends_may_change_their_way_at_any_frame)
{
	exchange_frames(EITHER, EITHER);
}

TEST(the_predicted_writer_fills_the_ring_but_for_room_for_acks)
{
	uint64_t dice = 1;

	connect_lanes(1);
	for (int round = 0; round < 100; round++) {
		struct packet frame = frame_number(tally.written);

		while (send_predicted(&routes[route_of(tally.written)], &frame))
			frame = frame_number(++tally.written);
		assert_true(link_sent_position(alice->link, routes) >
			    inbox_position(bob->link, alice->number) + FRAME_RING_SIZE / 4 * 3);
		assert_true(frame_writer_has_room(&routes->outlet->writer, 0));
		read_up_to(tally.read + roll(&dice, tally.written - tally.read) / 4, EITHER, &dice);
	}
}

TEST(a_predicted_stream_leaves_a_general_sender_its_turn)
{
	uint32_t turns = 0;

	connect_lanes(1);
	for (int round = 0; round < 100; round++) {
		struct packet frame = frame_with(OP_SEND_ONLY, 1);
		struct transit transit = { 0 };
		struct inbox_pass pass;

		frame.length = 8;
		while (send_predicted(routes, &frame))
			;
		for (inbox_begin(bob->link, &pass); inbox_next(bob->link, &pass, &transit);)
			;
		turns += link_room(alice->link, routes) > 0;
	}
	assert_true(turns > 50);
}

TEST(an_unreadable_payload_is_neither_sent_nor_counted)
{
	void *page = mmap(NULL, MAX_MTU, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static const uint32_t lengths[] = { MAX_MTU, 1, 8, 64, 65 };
	uint64_t dice = 1;

	connect_lanes(1);
	guard_install(sigaction);
	for_each_row(length, lengths)
	{
		struct packet frame = frame_with(OP_SEND_ONLY, 0);

		frame.payload = page;
		frame.length = *length;
		assert_false(send_predicted(routes, &frame));
		assert_true(write_next(true));
		read_up_to(tally.written, PREDICTED, &dice);
	}
	expect_all_counted();
}

/* Leaves one good frame waiting, and returns its header in the ring. */
static struct packet *leave_waiting(uint8_t opcode)
{
	struct packet frame = frame_with(opcode, 1);
	uint64_t position;

	connect_lanes(1);
	assert_true(write_next(true));
	read_generally();
	position = inbox_position(bob->link, alice->number);
	assert_true(send_predicted(&routes[route_of(0)], &frame));
	return (struct packet *)(inbox_ring(bob->link, alice->number)->bytes + position +
				 sizeof(uint64_t));
}

static bool is_read_as(uint8_t opcode)
{
	struct packet packet;

	return inlet_read_predicted(inbox_find_waiting(bob->link, NULL), opcode, &packet);
}

static void expect_only_its_value_passes(uint8_t opcode, uint8_t *byte)
{
	uint8_t good = *byte;

	for (unsigned int change = UINT8_MAX; change <= UINT8_MAX; change--) {
		*byte = good ^ change;
		assert_int_equal(is_read_as(opcode), !change);
	}
}

TEST(a_frame_with_any_other_opcode_flag_span_pkey_kind_or_offset_is_refused)
{
	for_each_row(opcode, opcodes)
	{
		struct packet *header = leave_waiting(*opcode);

		for (size_t i = 0; i < offsetof(struct packet, dest_qp); i++)
			expect_only_its_value_passes(*opcode, (uint8_t *)header + i);
		expect_only_its_value_passes(*opcode, &header->frame_kind);
	}
}

TEST(a_nak_and_an_ack_with_a_payload_are_refused)
{
	struct packet *header = leave_waiting(OP_ACKNOWLEDGE);

	expect_only_its_value_passes(OP_ACKNOWLEDGE, &header->syndrome);
	for (size_t i = 0; i < sizeof(header->length); i++)
		expect_only_its_value_passes(OP_ACKNOWLEDGE, (uint8_t *)&header->length + i);
}

TEST(a_payload_that_reaches_past_the_rings_end_is_refused)
{
	const uint32_t offset = 64; /* of a long payload */

	for (const uint8_t *opcode = opcodes; *opcode != OP_ACKNOWLEDGE; opcode++) {
		struct packet *header = leave_waiting(*opcode);
		uint32_t room = FRAME_RING_SIZE - inbox_position(bob->link, alice->number) - offset;
		const uint32_t lengths[] = { room + 1, 1U << 31, -offset, UINT32_MAX };

		header->frame_kind = offset;
		header->length = MAX_MTU;
		assert_true(is_read_as(*opcode));
		for_each_row(length, lengths)
		{
			header->length = *length;
			assert_false(is_read_as(*opcode));
		}
	}
}

TEST(a_sleeping_reader_is_woken_now_or_by_the_flush)
{
	connect_lanes(1);
	assert_true(write_next(true));
	link_wake_later(alice->link, routes);
	assert_int_equal(wake_ups(bob), 0);
	link_flush(alice->link);
	assert_int_equal(wake_ups(bob), 1);
	link_set_attention(bob->link, ATTENTION_POLLING);
	link_wake_now(routes);
	assert_int_equal(wake_ups(bob), 0);
	link_set_attention(bob->link, ATTENTION_WATCHING);
	link_wake_now(routes);
	assert_int_equal(wake_ups(bob), 1);
}

TEST(room_is_given_back_and_its_sender_woken_only_by_the_release)
{
	struct inlet *inlet;
	uint64_t tail;

	connect_lanes(1);
	assert_true(write_next(true));
	read_generally();
	while (write_next(true))
		;
	tail = inbox_position(bob->link, alice->number);
	inlet = inbox_find_waiting(bob->link, NULL);
	assert_true(read_predicted(inlet));
	assert_int_equal(inbox_position(bob->link, alice->number), tail);
	assert_int_equal(wake_ups(alice), 0);
	inlet_release(bob->link, inlet);
	assert_true(inbox_position(bob->link, alice->number) > tail);
	assert_int_equal(wake_ups(alice), 1);
}

TEST(no_route_is_predictable_under_a_rule_or_with_a_port_down)
{
	start();
	assert_true(route_is_predictable(alice->link, route_between(alice, bob)));
	set_port(1, false);
	assert_false(route_is_predictable(alice->link, route_between(alice, bob)));
	set_port(1, true);
	impose_rule("drop");
	assert_false(route_is_predictable(alice->link, route_between(alice, bob)));
}

RUN_TESTS(CASE(the_general_reader_takes_what_the_predicted_writer_sends),
	  CASE(the_predicted_reader_takes_what_the_general_writer_sends),
	  CASE(both_ends_may_change_their_way_at_any_frame),
	  CASE(the_predicted_writer_fills_the_ring_but_for_room_for_acks),
	  CASE(a_predicted_stream_leaves_a_general_sender_its_turn),
	  CASE(an_unreadable_payload_is_neither_sent_nor_counted),
	  CASE(a_frame_with_any_other_opcode_flag_span_pkey_kind_or_offset_is_refused),
	  CASE(a_nak_and_an_ack_with_a_payload_are_refused),
	  CASE(a_payload_that_reaches_past_the_rings_end_is_refused),
	  CASE(a_sleeping_reader_is_woken_now_or_by_the_flush),
	  CASE(room_is_given_back_and_its_sender_woken_only_by_the_release),
	  CASE(no_route_is_predictable_under_a_rule_or_with_a_port_down))
