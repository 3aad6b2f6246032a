/* Fletcher's sums over 64-bit words. Nothing here is an enemy, and a CRC takes twice as long. */
#include "check/checksum.h"

#include "base/guard.h"
#include "base/random.h"

#define COLUMNS 4

typedef uint64_t pair __attribute__((vector_size(16)));

struct summing {
	const char *data;
	size_t length;
	uint64_t sum;
};

/* Each sum of sums weighs a word by its place, so that moving bytes about changes it too. */
static uint64_t sum_rows(const char *data, size_t rows, uint64_t sum)
{
	pair sums[COLUMNS] = { { 0 } }, sums_of_sums[COLUMNS] = { { 0 } };

	for (; rows--; data += sizeof(sums)) {
#pragma GCC unroll 4
		for (size_t i = 0; i < COLUMNS; i++) {
			pair words;

			memcpy(&words, data + i * sizeof(words), sizeof(words));
			sums[i] += words ^
				   words >> 32; /* or changes to high bits could add up to none */
			sums_of_sums[i] += sums[i];
		}
	}
	for (size_t i = 0; i < COLUMNS; i++)
		for (size_t half = 0; half < 2; half++)
			sum = mix_bits(sum ^ sums[i][half]) + sums_of_sums[i][half];
	return sum;
}

static void sum_all(void *argument)
{
	struct summing *summing = argument;
	size_t rows = summing->length / (COLUMNS * sizeof(pair));

	if (rows)
		summing->sum = sum_rows(summing->data, rows, summing->sum);
	for (size_t done = rows * COLUMNS * sizeof(pair); done < summing->length; done += 8) {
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
