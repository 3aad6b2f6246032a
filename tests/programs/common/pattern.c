#include "pattern.h"

#include <string.h>
#include <sys/param.h>

#include "check.h"

enum {
	BLOCK = 4096
};

uint64_t pattern_word(uint64_t seed, uint64_t index)
{
	uint64_t word = (seed + 1) * 0xd1342543de82ef95 + index * 0x9e3779b97f4a7c15;

	word = (word ^ word >> 31) * 0xbf58476d1ce4e5b9;
	return word ^ word >> 29;
}

static void fill_from(uint8_t *data, size_t length, uint64_t seed, uint64_t index)
{
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), data += sizeof(word)) {
		word = pattern_word(seed, index++);
		memcpy(data, &word, sizeof(word));
	}
	word = pattern_word(seed, index);
	memcpy(data, &word, length);
}

static void compare(const uint8_t *data, const uint8_t *expected, size_t length, size_t offset)
{
	if (!memcmp(data, expected, length))
		return;
	for (size_t i = 0; i < length; i++)
		if (data[i] != expected[i])
			FAIL("byte %zu is %#x, not %#x", offset + i, data[i], expected[i]);
	FAIL("the bytes from %zu on changed while they were compared", offset);
}

void pattern_fill(void *data, size_t length, uint64_t seed)
{
	fill_from(data, length, seed, 0);
}

void pattern_check(const void *data, size_t length, uint64_t seed)
{
	uint8_t expected[BLOCK];

	for (size_t offset = 0; offset < length; offset += BLOCK) {
		size_t part = MIN(BLOCK, length - offset);

		fill_from(expected, part, seed, offset / sizeof(uint64_t));
		compare((const uint8_t *)data + offset, expected, part, offset);
	}
}

void bytes_check(const void *data, const void *expected, size_t length)
{
	compare(data, expected, length, 0);
}

void filler_check(const void *data, size_t length, uint8_t filler)
{
	uint8_t expected[BLOCK];

	memset(expected, filler, sizeof(expected));
	for (size_t offset = 0; offset < length; offset += BLOCK)
		compare((const uint8_t *)data + offset, expected, MIN(BLOCK, length - offset),
			offset);
}
