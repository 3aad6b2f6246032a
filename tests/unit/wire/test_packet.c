#include "support/flows.h"
#include "support/unit.h"
#include "wire/packet.h"

static uint8_t bytes[MAX_PACKET_SIZE + 4];

static uint32_t encode(uint8_t opcode, uint32_t length)
{
	struct packet packet = { .opcode = opcode, .span = 1, .length = length };

	packet_encode_headers(&packet, bytes);
	return packet_size(&packet);
}

#define expect_field(field, present)                                   \
	do {                                                           \
		if (present)                                           \
			assert_int_equal(decoded.field, packet.field); \
	} while (0)

static void round_trip(uint8_t opcode, uint32_t length)
{
	unsigned int traits = opcode_traits(opcode);
	struct packet decoded, packet = {
		.opcode = opcode,
		.solicited = length & 1,
		.ack_request = length >> 1 & 1,
		.syndrome = 0x61,
		.pkey = 0x8123,
		.span = 1,
		.dest_qp = 0xabcdef,
		.psn = 0xfedcba,
		.length = length,
		.va = 0x8877665544332211,
		.rkey = 0x91929394,
		.dma_length = 0x80000000,
		.msn = 0xa1a2a3,
		.immediate = 0xb1b2b3b4,
		.swap_add = 0x00c2c3c400c6c7c8,
		.compare = 0xd1d2d3d4d5d6d7d8,
	};
	uint32_t size = packet_encode_headers(&packet, bytes);

	assert_int_equal(packet_decode(bytes, packet_size(&packet), &decoded), 0);
	assert_ptr_equal(decoded.payload, bytes + size);
	expect_field(opcode, true);
	expect_field(solicited, true);
	expect_field(ack_request, true);
	expect_field(pkey, true);
	expect_field(dest_qp, true);
	expect_field(psn, true);
	expect_field(length, true);
	expect_field(va, traits & (HAS_RETH | HAS_ATOMIC_ETH));
	expect_field(rkey, traits & (HAS_RETH | HAS_ATOMIC_ETH));
	expect_field(dma_length, traits & HAS_RETH);
	expect_field(swap_add, traits & (HAS_ATOMIC_ETH | HAS_ATOMIC_ACK_ETH | HAS_DETH));
	expect_field(compare, traits & HAS_ATOMIC_ETH);
	expect_field(syndrome, traits & HAS_AETH);
	expect_field(msn, traits & HAS_AETH);
	expect_field(srqn, traits & HAS_XRCETH);
	expect_field(immediate, traits & (HAS_IMM | HAS_IETH));
	if (traits & HAS_FETH) /* its other bits are reserved */
		assert_int_equal(decoded.immediate, packet.immediate & 0x3f);
}

TEST(every_opcode_keeps_its_fields)
{
	static const uint32_t lengths[] = { 0, 1, 2, 3, 4, MAX_MTU - 1, MAX_MTU };

	for (unsigned int opcode = 0; opcode < 256; opcode++)
		for_each_row(length, lengths) round_trip(opcode, *length);
}

TEST(malformed_packets_are_refused)
{
	struct packet packet;
	uint32_t size = encode(OP_COMPARE_SWAP, 0);

	for (uint32_t shorter = 0; shorter < size; shorter++)
		assert_int_equal(packet_decode(bytes, shorter, &packet), -EBADMSG);
	assert_int_equal(packet_decode(bytes, size + 1, &packet), -EBADMSG);
	bytes[1] |= 0x10; /* padding without a payload */
	assert_int_equal(packet_decode(bytes, size, &packet), -EBADMSG);
	size = encode(OP_SEND_ONLY, 8);
	bytes[1] |= 1; /* another version */
	assert_int_equal(packet_decode(bytes, size, &packet), -EBADMSG);
	assert_int_equal(packet_decode(bytes, encode(OP_SEND_ONLY, MAX_MTU + 1), &packet),
			 -EBADMSG);
}

TEST(a_frame_is_the_sum_of_its_packets)
{
	static const uint8_t rows[][4] = {
		{ OP_SEND_ONLY_IMM, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST_IMM },
		{ OP_SEND_ONLY_INV, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST_INV },
		{ OP_SEND_FIRST, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_MIDDLE },
		{ OP_WRITE_ONLY_IMM, OP_WRITE_FIRST, OP_WRITE_MIDDLE, OP_WRITE_LAST_IMM },
		{ OP_WRITE_LAST, OP_WRITE_MIDDLE, OP_WRITE_MIDDLE, OP_WRITE_LAST },
		{ SERVICE_UC | OP_WRITE_ONLY, SERVICE_UC | OP_WRITE_FIRST,
		  SERVICE_UC | OP_WRITE_MIDDLE, SERVICE_UC | OP_WRITE_LAST },
		{ SERVICE_XRC | OP_WRITE_ONLY, SERVICE_XRC | OP_WRITE_FIRST,
		  SERVICE_XRC | OP_WRITE_MIDDLE, SERVICE_XRC | OP_WRITE_LAST },
		{ SERVICE_XRC | OP_READ_RESPONSE_ONLY, SERVICE_XRC | OP_READ_RESPONSE_FIRST,
		  SERVICE_XRC | OP_READ_RESPONSE_MIDDLE, SERVICE_XRC | OP_READ_RESPONSE_LAST },
		{ OP_READ_RESPONSE_ONLY, OP_READ_RESPONSE_FIRST, OP_READ_RESPONSE_MIDDLE,
		  OP_READ_RESPONSE_LAST },
		{ OP_READ_RESPONSE_LAST, OP_READ_RESPONSE_MIDDLE, OP_READ_RESPONSE_MIDDLE,
		  OP_READ_RESPONSE_LAST },
	};
	struct flow flow = sample_flow(true);

	for_each_row(row, rows)
	{
		struct packet packet, frame = { .opcode = (*row)[0],
						.span = 3,
						.mtu = 256,
						.length = 517,
						.psn = PSN_MASK,
						.payload = bytes,
						.ack_request = true,
						.solicited = true };
		uint32_t size = 0;

		for (uint32_t i = 0; i < frame.span; i++) {
			packet_slice(&frame, i, &packet);
			assert_int_equal(packet.opcode, (*row)[1 + i]);
			assert_int_equal(packet.psn, (PSN_MASK + i) & PSN_MASK);
			assert_int_equal(packet.length, i == 2 ? 5 : 256);
			assert_ptr_equal(packet.payload, bytes + i * 256);
			assert_int_equal(packet.ack_request + packet.solicited, i == 2 ? 2 : 0);
			size += packet_wire_size(&packet, &flow);
		}
		assert_int_equal(packet_wire_size(&frame, &flow), size);
	}
}

TEST(psns_compare_across_the_wrap)
{
	assert_int_equal(psn_distance(0, PSN_MASK), 1);
	assert_int_equal(psn_distance(PSN_MASK, 0), -1);
	assert_int_equal(psn_distance(0x7fffff, 0), 0x7fffff);
	assert_int_equal(psn_distance(0x800000, 0), -0x800000);
	assert_int_equal(psn_distance(5, 0x03000005), 0);
}

RUN_TESTS(CASE(every_opcode_keeps_its_fields), CASE(malformed_packets_are_refused),
	  CASE(a_frame_is_the_sum_of_its_packets), CASE(psns_compare_across_the_wrap))
