#include <libdeflate.h>
#include <stdlib.h>

#include "support/dice.h"
#include "support/unit.h"
#include "wire/crc.h"
#include "wire/packet.h"

#define LONGEST 4400

#define for_each_supported(method)                                                               \
	for (const struct crc_method *const *row = crc_methods, *method; (method = *row); row++) \
		if (method->supported())

/* Of exactly that size, so that a sanitizer sees any access beyond it. */
static uint8_t *random_bytes(size_t size)
{
	uint8_t *bytes = malloc(size);
	uint64_t dice = size;

	roll_bytes(&dice, bytes, size);
	return bytes;
}

static uint32_t expected_for(uint32_t crc, const uint8_t *bth, const uint8_t *bytes, size_t length)
{
	uint8_t masked[BTH_SIZE];

	memcpy(masked, bth, BTH_SIZE);
	masked[BTH_VARIANT_BYTE] = 0xff;
	return crc_by_table(crc_by_table(crc, masked, BTH_SIZE), bytes, length);
}

TEST(the_table_agrees_with_libdeflate_at_any_length_and_alignment)
{
	uint8_t *bytes = random_bytes(LONGEST + 8);

	for (size_t length = 0; length < LONGEST; length += length < 200 ? 1 : 97)
		assert_int_equal(crc_by_table(length, bytes + length % 9, length),
				 libdeflate_crc32(length, bytes + length % 9, length));
	free(bytes);
}

TEST(every_method_agrees_with_the_table_at_any_length_and_alignment)
{
	for (size_t length = 0; length <= LONGEST; length += 4) {
		size_t skew = length % 7;
		uint8_t *memory = random_bytes(skew + BTH_SIZE + length), *bth = memory + skew;
		uint32_t crc = length * 2654435761U;
		uint32_t expected = expected_for(crc, bth, bth + BTH_SIZE, length);

		for_each_supported(method) if (method->cover(crc, bth, length) != expected)
			fail_msg("%s is wrong for %zu bytes", method->name, length);
		free(memory);
	}
}

static void expect_copy(const struct crc_method *method, size_t length, size_t skew)
{
	uint8_t *source = random_bytes(skew + length), *from = source + skew;
	uint8_t *bth = random_bytes(BTH_SIZE + length + 1), header[BTH_SIZE];
	uint32_t expected = expected_for(length, bth, from, length);
	uint8_t beyond = bth[BTH_SIZE + length];

	memcpy(header, bth, BTH_SIZE);
	if (method->copy(length, bth, from, length) != expected)
		fail_msg("%s is wrong for %zu bytes", method->name, length);
	assert_memory_equal(bth, header, BTH_SIZE);
	assert_memory_equal(bth + BTH_SIZE, from, length);
	assert_int_equal(bth[BTH_SIZE + length], beyond);
	free(source);
	free(bth);
}

TEST(every_method_copies_the_bytes_that_it_covers)
{
	for_each_supported(method)
	{
		print_message("%s%s\n", method->name, method == crc_fastest() ? " (chosen)" : "");
		for (size_t length = 256; length <= MAX_MTU; length += 256)
			expect_copy(method, length, length / 256 % 5);
	}
}

TEST(the_chosen_method_is_one_that_the_processor_has)
{
	assert_true(crc_fastest()->supported());
}

RUN_TESTS(CASE(the_table_agrees_with_libdeflate_at_any_length_and_alignment),
	  CASE(every_method_agrees_with_the_table_at_any_length_and_alignment),
	  CASE(every_method_copies_the_bytes_that_it_covers),
	  CASE(the_chosen_method_is_one_that_the_processor_has))
