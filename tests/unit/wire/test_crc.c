#include <libdeflate.h>

#include "support/unit.h"
#include "wire/crc.h"

static uint8_t bytes[4200], copy[4200];

static void fill(void)
{
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (i * 2654435761U) >> 13;
}

TEST(every_method_agrees_with_libdeflate_at_any_length_and_alignment)
{
	fill();
	for (size_t length = 0; length < 4190; length += length < 200 ? 1 : 97) {
		const uint8_t *start = bytes + length % 9;
		uint32_t expected = libdeflate_crc32(length, start, length);

		assert_int_equal(crc_by_table(length, start, length), expected);
		assert_int_equal(crc_update(length, start, length), expected);
	}
}

TEST(copying_covers_the_header_and_the_bytes)
{
	fill();
	for (size_t length = CRC_COPY_BLOCK; length <= 4096; length += CRC_COPY_BLOCK) {
		assert_int_equal(crc_copy(7, bytes, copy, bytes + CRC_COPY_HEADER_SIZE, length),
				 libdeflate_crc32(7, bytes, CRC_COPY_HEADER_SIZE + length));
		assert_memory_equal(copy, bytes + CRC_COPY_HEADER_SIZE, length);
	}
}

RUN_TESTS(CASE(every_method_agrees_with_libdeflate_at_any_length_and_alignment),
	  CASE(copying_covers_the_header_and_the_bytes))
