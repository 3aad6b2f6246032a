/* Fletcher's sums over 64-bit words. Nothing here is an enemy, and a CRC takes twice as long. */
#include "check/checksum.h"

#include "base/guard.h"
#include "base/random.h"

#define COLUMNS 4
#define COLUMN_WORDS 4
#define ROW_SIZE (COLUMNS * sizeof(column))

typedef uint64_t column __attribute__((vector_size(COLUMN_WORDS * sizeof(uint64_t))));

struct summing {
	const char *data;
	size_t length;
	uint64_t sum;
};

/* Each sum of sums weighs a word by its place, so that moving bytes about changes it too. */
__attribute__((always_inline)) static inline uint64_t sum_rows(const char *data, size_t rows,
							       uint64_t sum)
{
	column sums[COLUMNS] = { { 0 } }, sums_of_sums[COLUMNS] = { { 0 } };

	for (; rows--; data += sizeof(sums)) {
#pragma GCC unroll 4
		for (size_t i = 0; i < COLUMNS; i++) {
			column words;

			memcpy(&words, data + i * sizeof(words), sizeof(words));
			sums[i] += words ^
				   words >> 32; /* or changes to high bits could add up to none */
			sums_of_sums[i] += sums[i];
		}
	}
	for (size_t i = 0; i < COLUMNS; i++)
		for (size_t word = 0; word < COLUMN_WORDS; word++)
			sum = mix_bits(sum ^ sums[i][word]) + sums_of_sums[i][word];
	return sum;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static uint64_t sum_rows_by_avx2(const char *data, size_t rows,
								 uint64_t sum)
{
	return sum_rows(data, rows, sum);
}
#endif

static uint64_t sum_rows_quickly(const char *data, size_t rows, uint64_t sum)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return sum_rows_by_avx2(data, rows, sum);
#endif
	return sum_rows(data, rows, sum);
}

static void sum_all(void *argument)
{
	struct summing *summing = argument;
	size_t rows = summing->length / ROW_SIZE;

	if (rows)
		summing->sum = sum_rows_quickly(summing->data, rows, summing->sum);
	for (size_t done = rows * ROW_SIZE; done < summing->length; done += 8) {
		uint64_t word = 0;

		if (summing->length - done >= sizeof(word))
			memcpy(&word, summing->data + done, sizeof(word));
		else
			memcpy(&word, summing->data + done, summing->length - done);
		summing->sum = mix_bits(summing->sum ^ word);
	}
}

int checksum_add(uint64_t *sum, const void *data, size_t length)
{
	struct summing summing = { data, length, *sum };
	int error = guard_call(sum_all, &summing);

	*sum = summing.sum;
	return error;
}
