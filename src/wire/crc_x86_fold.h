/*
 * CRC-32 by folding: a 128-bit block, multiplied without carries by a power of x, has the same
 * effect further on, where it is added to the bytes that lie there. What is left at the end is one
 * block to reduce.
 *
 * This is the algorithm for any width of vector. Before including it, a file defines TARGET, the
 * instructions that it may use, and the type `vector`. It then defines the four functions below.
 */
#pragma once

#include <immintrin.h>

#include "wire/crc_x86.h"
#include "wire/packet.h"

#define FOLDING static inline __attribute__((always_inline)) TARGET
#define BLOCK sizeof(__m128i)
#define WIDTH sizeof(vector)
#define CACHE_LINE 64

/* Carries each block of `sum` over a distance, and adds `next`. */
FOLDING vector fold_vector(vector sum, vector distance, vector next);
/* The block in every place, or in the first alone. */
FOLDING vector broadcast(__m128i block);
FOLDING vector widen(__m128i block);
/* Folds a vector's blocks into its last. */
FOLDING __m128i narrow(vector sum);

/* For n bytes: x^(8n + 32) and x^(8n - 32) modulo the polynomial, bit-reflected in 33 bits. */
FOLDING __m128i over(size_t bytes)
{
	static const uint64_t powers[][2] = {
		[4 / 4] = { 0x163cd6124, 0x100000000 },	  [8 / 4] = { 0x0ccaa009e, 0x1db710640 },
		[12 / 4] = { 0x140d44a2e, 0x163cd6124 },  [16 / 4] = { 0x1751997d0, 0x0ccaa009e },
		[32 / 4] = { 0x0f1da05aa, 0x15a546366 },  [48 / 4] = { 0x03db1ecdc, 0x174359406 },
		[64 / 4] = { 0x154442bd4, 0x1c6e41596 },  [128 / 4] = { 0x1e88ef372, 0x14a7fe880 },
		[256 / 4] = { 0x11542778a, 0x1322d1430 },
	};

	return _mm_loadu_si128((const __m128i *)powers[bytes / 4]);
}

FOLDING __m128i fold_block(__m128i sum, __m128i distance, __m128i next)
{
	return _mm_clmulepi64_si128(sum, distance, 0x00) ^ next ^
	       _mm_clmulepi64_si128(sum, distance, 0x11);
}

/* From 128 bits to 64 by two more folds, and to 32 by Barrett's method. */
FOLDING uint32_t reduce(__m128i sum)
{
	__m128i barrett = _mm_set_epi64x(0x1f7011641, 0x1db710641); /* quotient and polynomial */
	__m128i low_word = _mm_set_epi32(0, 0, 0, -1), quotient;

	sum = _mm_clmulepi64_si128(sum, over(8), 0x00) ^ _mm_srli_si128(sum, 8);
	sum = _mm_clmulepi64_si128(sum & low_word, over(4), 0x00) ^ _mm_srli_si128(sum, 4);
	quotient = _mm_clmulepi64_si128(sum & low_word, barrett, 0x10);
	quotient = _mm_clmulepi64_si128(quotient & low_word, barrett, 0x00);
	return ~_mm_extract_epi32(sum ^ quotient, 1);
}

FOLDING int word_at(const uint8_t *bytes)
{
	int word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/*
 * Zeros in front change nothing, so they pad the BTH to a block. It is read by words, since a wider
 * load would have to wait for the narrow stores that have just written it.
 */
FOLDING __m128i first_block(uint32_t crc, const uint8_t *bth)
{
	return _mm_set_epi32(word_at(bth + 8), word_at(bth + BTH_VARIANT_BYTE) | 0xff,
			     word_at(bth) ^ (int)~crc, 0);
}

struct stream {
	const uint8_t *from;
	uint8_t *to;
	bool copies;
};

FOLDING vector take(struct stream stream, size_t offset)
{
	vector bytes;

	memcpy(&bytes, stream.from + offset, WIDTH);
	if (stream.copies)
		memcpy(stream.to + offset, &bytes, WIDTH);
	return bytes;
}

/* Four sums at once hide a multiplication's latency. `length` is a multiple of four vectors. */
FOLDING vector fold_by_four(vector a, struct stream stream, size_t length)
{
	vector b = take(stream, WIDTH), c = take(stream, 2 * WIDTH), d = take(stream, 3 * WIDTH);
	vector distance = broadcast(over(4 * WIDTH));

	for (size_t offset = 4 * WIDTH; offset < length; offset += 4 * WIDTH) {
		a = fold_vector(a, distance, take(stream, offset));
		b = fold_vector(b, distance, take(stream, offset + WIDTH));
		c = fold_vector(c, distance, take(stream, offset + 2 * WIDTH));
		d = fold_vector(d, distance, take(stream, offset + 3 * WIDTH));
		if (stream.copies)
			for (size_t line = 0; line < 4 * WIDTH; line += CACHE_LINE)
				__builtin_prefetch(stream.from + offset + line + KIB);
	}
	distance = broadcast(over(2 * WIDTH));
	return fold_vector(fold_vector(a, distance, c), broadcast(over(WIDTH)),
			   fold_vector(b, distance, d));
}

/* Continues `sum` over the whole vectors of the stream, of which there is at least one. */
FOLDING __m128i fold_vectors(__m128i sum, struct stream stream, size_t length)
{
	vector wide = take(stream, 0) ^ widen(fold_block(sum, over(BLOCK), _mm_setzero_si128()));
	size_t offset = WIDTH;

	if (length >= 4 * WIDTH) {
		offset = length - length % (4 * WIDTH);
		wide = fold_by_four(wide, stream, offset);
	}
	for (; offset + WIDTH <= length; offset += WIDTH)
		wide = fold_vector(wide, broadcast(over(WIDTH)), take(stream, offset));
	return narrow(wide);
}

/* The last 4, 8 or 12 bytes, as the end of a block that reaches back over bytes already covered. */
FOLDING __m128i fold_tail(__m128i sum, const uint8_t *tail, size_t length)
{
	static const int32_t masks[] = { 0, 0, 0, 0, -1, -1, -1 };
	__m128i block = _mm_loadu_si128((const __m128i *)(tail + length - BLOCK));

	return fold_block(sum, over(length),
			  block & _mm_loadu_si128((const __m128i *)(masks + length / 4)));
}

static TARGET uint32_t fold_and_cover(uint32_t crc, const uint8_t *bth, size_t length)
{
	const uint8_t *bytes = bth + BTH_SIZE;
	size_t offset = length - length % WIDTH, tail = length % BLOCK / 4 * 4;
	__m128i sum = first_block(crc, bth);

	if (offset)
		sum = fold_vectors(sum, (struct stream){ .from = bytes }, length);
	for (; offset + BLOCK <= length; offset += BLOCK)
		sum = fold_block(sum, over(BLOCK),
				 _mm_loadu_si128((const __m128i *)(bytes + offset)));
	return reduce(tail ? fold_tail(sum, bytes + offset, tail) : sum);
}

static TARGET uint32_t fold_and_copy(uint32_t crc, uint8_t *bth, const uint8_t *from, size_t length)
{
	struct stream stream = { from, bth + BTH_SIZE, true };

	return reduce(fold_vectors(first_block(crc, bth), stream, length));
}
