#include "fault/order.h"
#include "support/dice.h"
#include "support/unit.h"

#define PLACES 400
#define FIRST_PSN (PSN_MASK - 100)
#define MTU 1024

static struct packet_order order;

static bool offer(bool incoming, struct packet packet, bool lost)
{
	bool in_turn = order_in_turn(&order, incoming, &packet);

	order_record(&order, incoming, &packet, MTU, lost && in_turn);
	return in_turn;
}

static struct packet send_at(uint32_t place)
{
	return (struct packet){ .opcode = OP_SEND_ONLY, .psn = (FIRST_PSN + place) & PSN_MASK };
}

/* A sender that goes back to the first loss, or further, after bursts that `timing` chooses. */
static void count_losses(bool incoming, uint64_t timing, uint32_t losses[PLACES])
{
	uint32_t arrived = 0;
	uint64_t luck = 1;

	memset(&order, 0, sizeof(order));
	while (arrived < PLACES) {
		uint32_t place = arrived - min_u64(arrived, roll(&timing, 5));
		uint32_t end = min_u64(place + roll(&timing, 40), PLACES);

		for (; place < end; place++) {
			struct packet packet = send_at(place);
			bool lost = order_in_turn(&order, incoming, &packet) && !roll(&luck, 4);

			assert_int_equal(offer(incoming, packet, lost), place == arrived);
			losses[place] += lost;
			arrived += place == arrived && !lost;
		}
	}
}

TEST(timing_moves_no_loss)
{
	uint32_t first[PLACES] = { 0 }, total = 0;

	count_losses(false, 0, first);
	for_each_row(count, first) total += *count;
	assert_in_range(total, PLACES / 4, PLACES / 2);
	for (uint64_t timing = 1; timing < 100; timing++) {
		uint32_t again[PLACES] = { 0 };

		count_losses(timing % 2, timing, again);
		assert_memory_equal(again, first, sizeof(first));
	}
}

TEST(an_arrival_after_a_gap_waits_for_its_turn)
{
	memset(&order, 0, sizeof(order));
	assert_true(offer(true, send_at(0), false));
	assert_false(offer(true, send_at(2), false));
	assert_true(offer(true, send_at(1), false));
	assert_true(offer(true, send_at(2), false));
	assert_true(offer(true, send_at(1000000), false));
}

TEST(a_read_that_is_asked_for_again_is_no_new_request)
{
	struct packet read = { .opcode = OP_READ_REQUEST, .psn = 10, .dma_length = 3 * MTU + 1 };

	memset(&order, 0, sizeof(order));
	assert_true(offer(true, read, false));
	read.psn += 2;
	read.dma_length -= 2 * MTU;
	assert_false(offer(true, read, false));
	assert_true(offer(true, (struct packet){ .opcode = OP_SEND_ONLY, .psn = 14 }, false));
}

TEST(only_the_first_ack_of_a_message_is_in_turn)
{
	struct packet ack = { .opcode = OP_ACKNOWLEDGE, .syndrome = AETH_ACK_UNLIMITED };

	memset(&order, 0, sizeof(order));
	assert_false(offer(false, ack, false));
	ack.msn = 1;
	assert_true(offer(false, ack, true));
	assert_false(offer(false, ack, false));
	ack.msn = 2;
	ack.syndrome = AETH_NAK_SEQUENCE;
	assert_false(offer(false, ack, false));
}

TEST(what_is_never_sent_again_is_always_in_turn)
{
	static const uint8_t opcodes[] = { SERVICE_UC | OP_SEND_ONLY, SERVICE_UD | OP_SEND_ONLY,
					   OP_CNP };

	memset(&order, 0, sizeof(order));
	for_each_row(opcode, opcodes) for (uint32_t i = 0; i < 3; i++)
		assert_true(offer(false, (struct packet){ .opcode = *opcode, .psn = i }, true));
}

RUN_TESTS(CASE(timing_moves_no_loss), CASE(an_arrival_after_a_gap_waits_for_its_turn),
	  CASE(a_read_that_is_asked_for_again_is_no_new_request),
	  CASE(only_the_first_ack_of_a_message_is_in_turn),
	  CASE(what_is_never_sent_again_is_always_in_turn))
