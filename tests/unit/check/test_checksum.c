#include "base/random.h"
#include "check/checksum.h"
#include "support/unit.h"

#define SIZE 700

static uint8_t bytes[SIZE];

static uint64_t sum_of(size_t start, size_t length)
{
	uint64_t sum = 0;

	assert_int_equal(checksum_add(&sum, bytes + start, length), 0);
	return sum;
}

TEST(any_bit_inside_matters_and_none_outside)
{
	for (uint64_t round = 0; round < 200; round++) {
		size_t start = mix_bits(round) % 40, length = mix_bits(~round) % (SIZE - 80);
		uint64_t before;

		for (size_t i = 0; i < SIZE; i++)
			bytes[i] = round % 2 ? mix_bits(round * SIZE + i) : 0;
		before = sum_of(start, length);
		for (size_t i = 0; i < SIZE; i++) {
			bytes[i] ^= 1 << (i + round) % 8;
			assert_int_equal(sum_of(start, length) != before, i - start < length);
			bytes[i] ^= 1 << (i + round) % 8;
		}
	}
}

TEST(moving_a_word_matters)
{
	uint64_t first;

	memset(bytes, 0, SIZE);
	bytes[0] = 1;
	first = sum_of(0, SIZE);
	for (size_t i = 8; i < SIZE; i += 8) {
		bytes[i - 8] = 0;
		bytes[i] = 1;
		assert_int_not_equal(sum_of(0, SIZE), first);
	}
}

TEST(changes_to_high_bits_do_not_cancel)
{
	static double numbers[1 << 17];
	const double values[] = { 1, 2, -2 };
	uint64_t sums[ARRAY_SIZE(values)] = { 0 };

	for (size_t value = 0; value < ARRAY_SIZE(values); value++) {
		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			numbers[i] = values[value];
		assert_int_equal(checksum_add(&sums[value], numbers, sizeof(numbers)), 0);
		assert_true(!value || sums[value] != sums[value - 1]);
	}
}

RUN_TESTS(CASE(changes_to_high_bits_do_not_cancel), CASE(any_bit_inside_matters_and_none_outside),
	  CASE(moving_a_word_matters))
