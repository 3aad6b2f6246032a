#include <libdeflate.h>

#include "support/dice.h"
#include "support/flows.h"
#include "support/unit.h"
#include "wire/icrc.h"

static uint8_t packet[MAX_PACKET_SIZE];
static struct icrc_solver solver;
static struct icrc_prefix prefix;
static struct flow flow;

/* The specification's recipe, step by step, for any IP identification. */
static void seal_plainly(uint16_t id)
{
	static uint8_t all[8 + MAX_FLOW_HEADER_SIZE + MAX_PACKET_SIZE];
	uint8_t *ip = all + 8, *bth = ip + flow_encode(&flow, prefix.size, id, ip);
	uint32_t body = prefix.size - ICRC_SIZE, crc;

	memset(all, 0xff, 8);
	memcpy(bth, packet, body);
	if (prefix.ipv4) {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
	} else {
		ip[0] |= 0x0f;
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	}
	bth[-2] = bth[-1] = bth[4] = 0xff;
	crc = htole32(libdeflate_crc32(0, all, bth + body - all));
	memcpy(packet + body, &crc, sizeof(crc));
}

static void make_packet(bool ipv6, uint32_t size, uint16_t id)
{
	uint64_t dice = size;

	flow = sample_flow(ipv6);
	roll_bytes(&dice, packet, size);
	icrc_prefix_init(&prefix, &flow, size);
	seal_plainly(id);
}

static bool passes(void)
{
	uint16_t id = 0;

	return icrc_check(&solver, &prefix, packet, &id);
}

TEST(sealing_follows_the_specification)
{
	uint8_t expected[128];

	for (unsigned int id = 0; id < 512; id++) {
		make_packet(id >> 8, sizeof(expected), id & 0xff);
		memcpy(expected, packet, sizeof(expected));
		memset(packet + sizeof(expected) - ICRC_SIZE, 0, ICRC_SIZE);
		icrc_seal(&prefix, id, packet);
		assert_memory_equal(packet, expected, sizeof(expected));
	}
}

static void expect_solved(uint16_t id, uint16_t guess)
{
	seal_plainly(id);
	assert_true(icrc_check(&solver, &prefix, packet, &guess));
	assert_int_equal(guess, id);
}

TEST(every_ipv4_id_is_solved_from_any_guess)
{
	make_packet(false, 32, 0);
	for (uint32_t id = 0; id <= UINT16_MAX; id++)
		expect_solved(id, id % 3 ? id * 7 : id);
}

TEST(the_id_is_solved_at_every_size)
{
	for (uint32_t size = BTH_SIZE + ICRC_SIZE; size <= MAX_PACKET_SIZE; size += 4) {
		make_packet(false, size, 0);
		expect_solved(size * 13, 0);
	}
}

TEST(every_single_bit_error_is_caught_but_in_the_byte_that_switches_change)
{
	static const uint32_t sizes[] = { 20, 1040, 4128 };

	for (int ipv6 = 0; ipv6 < 2; ipv6++)
		for_each_row(size, sizes)
		{
			make_packet(ipv6, *size, 0x1234);
			for (uint32_t bit = 0; bit < *size * 8; bit++) {
				packet[bit / 8] ^= 1 << bit % 8;
				assert_int_equal(passes(), bit / 8 == 4);
				packet[bit / 8] ^= 1 << bit % 8;
			}
		}
}

TEST(routers_may_change_their_fields_but_no_others)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		make_packet(ipv6, 64, 0);
		flow.hop_limit--;
		flow.traffic_class |= ECN_CONGESTED;
		flow.label++;
		icrc_prefix_init(&prefix, &flow, 64);
		assert_true(passes());
		flow.source_port++;
		icrc_prefix_init(&prefix, &flow, 64);
		assert_false(passes());
	}
}

TEST(copying_while_sealing_gives_the_same_packet)
{
	static uint8_t copy[MAX_PACKET_SIZE];

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		for (uint32_t mtu = 256; mtu <= MAX_MTU; mtu *= 2) {
			make_packet(ipv6, BTH_SIZE + mtu + ICRC_SIZE, mtu / 128);
			memcpy(copy, packet, BTH_SIZE);
			icrc_fill_and_seal(&prefix, mtu / 128, copy, packet + BTH_SIZE);
			assert_memory_equal(copy, packet, prefix.size);
		}
	}
}

TEST(a_remembered_prefix_is_never_another_flows_or_sizes)
{
	static struct icrc_prefixes recent;

	for (uint32_t i = 0; i < 2000; i++) {
		make_packet(i / 2 % 2, 16 + 32 * (i / 4 % 5), 0);
		flow.source_port += 16 * (i / 20 % 3);
		icrc_prefix_init(&prefix, &flow, prefix.size);
		assert_int_equal(icrc_prefix_for(&recent, &flow, prefix.size).crc, prefix.crc);
	}
}

/* Linux 6.12 sent this FLUSH from 10.77.0.2:49206 to 10.77.0.1. */
TEST(the_icrc_of_a_flush_from_rxe_is_recognised_and_imitated)
{
	static const uint8_t recorded[] = { 0x1c, 0x00, 0xff, 0xff, 0x00, 0x00, 0x80, 0x01, 0x80,
					    0x12, 0x34, 0x5e, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00,
					    0x7f, 0x54, 0x55, 0x20, 0x00, 0x00, 0x2e, 0x92, 0x7d,
					    0x8a, 0x00, 0x00, 0x20, 0x00, 0x1a, 0xa6, 0xfb, 0x84 };
	uint16_t id = 0;

	flow = (struct flow){ .sgid.raw = { [10] = 0xff, 0xff, 10, 77, 0, 2 },
			      .dgid.raw = { [10] = 0xff, 0xff, 10, 77, 0, 1 },
			      .source_port = 49206 };
	icrc_prefix_init(&prefix, &flow, sizeof(recorded));
	memcpy(packet, recorded, sizeof(recorded));
	assert_false(passes());
	assert_true(icrc_check_as_rxe(&solver, &prefix, packet, &id));
	seal_plainly(id);
	icrc_reseal_as_rxe(packet, prefix.size);
	assert_memory_equal(packet, recorded, sizeof(recorded));

	seal_plainly(0x1234);
	icrc_reseal_as_rxe(packet, prefix.size);
	assert_true(icrc_check_as_rxe(&solver, &prefix, packet, &id));
	assert_int_equal(id, 0x1234);
	packet[20] ^= 1;
	assert_false(icrc_check_as_rxe(&solver, &prefix, packet, &id));
}

RUN_TESTS(CASE(the_icrc_of_a_flush_from_rxe_is_recognised_and_imitated),
	  CASE(a_remembered_prefix_is_never_another_flows_or_sizes),
	  CASE(copying_while_sealing_gives_the_same_packet),
	  CASE(sealing_follows_the_specification), CASE(every_ipv4_id_is_solved_from_any_guess),
	  CASE(the_id_is_solved_at_every_size),
	  CASE(every_single_bit_error_is_caught_but_in_the_byte_that_switches_change),
	  CASE(routers_may_change_their_fields_but_no_others))
