/* Our formats against packets that another implementation made. */
#include "support/captures.h"
#include "support/unit.h"
#include "wire/icrc.h"

#define CAPTURED_PACKETS 207

static void decode_and_encode(struct captured *captured)
{
	uint8_t headers[MAX_HEADER_SIZE];
	struct packet packet;
	uint32_t size;

	assert_int_equal(packet_decode(captured->bytes, captured->size, &packet), 0);
	assert_int_not_equal(opcode_operation(packet.opcode), OPERATION_RESERVED);
	assert_int_equal(packet_size(&packet), captured->size);
	size = packet_encode_headers(&packet, headers);
	captured->bytes[1] |= 0x40; /* rxe does not say that its path is migrated */
	assert_memory_equal(headers, captured->bytes, size);
}

TEST(every_packet_decodes_and_encodes_to_the_same_bytes)
{
	assert_int_equal(captures_visit("*", decode_and_encode), CAPTURED_PACKETS);
}

static void check_icrc(struct captured *captured)
{
	static struct icrc_solver solver;
	struct icrc_prefix prefix;
	uint16_t id = 0;

	icrc_prefix_init(&prefix, &captured->flow, captured->size);
	assert_true(icrc_check(&solver, &prefix, captured->bytes, &id));
	assert_int_equal(id, captured->ip_id);
}

TEST(every_icrc_checks_and_gives_away_the_ip_id)
{
	assert_int_equal(captures_visit("*", check_icrc), CAPTURED_PACKETS);
}

static void encode_flow(struct captured *captured)
{
	uint8_t headers[MAX_FLOW_HEADER_SIZE];
	uint32_t size = flow_encode(&captured->flow, captured->size, captured->ip_id, headers);

	assert_memory_equal(headers, captured->ip_header, size - 2); /* all but UDP's checksum */
}

TEST(ip_and_udp_headers_encode_to_the_same_bytes)
{
	assert_int_equal(captures_visit("*", encode_flow), CAPTURED_PACKETS);
}

RUN_TESTS(CASE(every_packet_decodes_and_encodes_to_the_same_bytes),
	  CASE(every_icrc_checks_and_gives_away_the_ip_id),
	  CASE(ip_and_udp_headers_encode_to_the_same_bytes))
