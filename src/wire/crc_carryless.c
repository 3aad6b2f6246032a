/* CRC-32 folded in while the bytes are copied, so that each is loaded once. */
#include "wire/crc.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define CARRYLESS __attribute__((target("pclmul,avx")))

/* Powers of x modulo the polynomial, bit-reflected: those that carry 128 bits over a distance. */
#define OVER_512_BITS _mm_set_epi64x(0x1c6e41596, 0x154442bd4)
#define OVER_128_BITS _mm_set_epi64x(0x0ccaa009e, 0x1751997d0)
#define OVER_64_BITS _mm_set_epi64x(0, 0x163cd6124)
#define QUOTIENT_AND_POLYNOMIAL _mm_set_epi64x(0x1f7011641, 0x1db710641)

static inline CARRYLESS __m128i fold(__m128i sum, __m128i distance, __m128i next)
{
	return _mm_xor_si128(_mm_xor_si128(_mm_clmulepi64_si128(sum, distance, 0x00), next),
			     _mm_clmulepi64_si128(sum, distance, 0x11));
}

static inline CARRYLESS __m128i move(uint8_t *to, const uint8_t *from, size_t offset)
{
	__m128i bytes = _mm_loadu_si128((const __m128i *)(from + offset));

	_mm_storeu_si128((__m128i *)(to + offset), bytes);
	return bytes;
}

/* From 128 bits to 64 by two more folds, and to 32 by Barrett's method. */
static inline CARRYLESS uint32_t reduce(__m128i sum)
{
	__m128i low_word = _mm_set_epi32(0, 0, 0, -1), quotient;

	sum = _mm_xor_si128(_mm_clmulepi64_si128(sum, OVER_128_BITS, 0x10), _mm_srli_si128(sum, 8));
	sum = _mm_xor_si128(_mm_clmulepi64_si128(_mm_and_si128(sum, low_word), OVER_64_BITS, 0x00),
			    _mm_srli_si128(sum, 4));
	quotient =
		_mm_clmulepi64_si128(_mm_and_si128(sum, low_word), QUOTIENT_AND_POLYNOMIAL, 0x10);
	quotient = _mm_clmulepi64_si128(_mm_and_si128(quotient, low_word), QUOTIENT_AND_POLYNOMIAL,
					0x00);
	return _mm_extract_epi32(_mm_xor_si128(sum, quotient), 1);
}

CARRYLESS uint32_t crc_copy_carryless(uint32_t crc, const uint8_t header[CRC_COPY_HEADER_SIZE],
				      uint8_t *to, const uint8_t *from, size_t length)
{
	uint32_t words[3];
	__m128i a, b, c, d;

	/* Zeros in front change nothing, so they pad the header to a whole 128 bits. */
	memcpy(words, header, sizeof(words));
	a = _mm_set_epi32((int)words[2], (int)words[1], (int)(words[0] ^ ~crc), 0);
	a = fold(a, OVER_128_BITS, move(to, from, 0));
	b = move(to, from, 16);
	c = move(to, from, 32);
	d = move(to, from, 48);
	for (size_t offset = CRC_COPY_BLOCK; offset < length; offset += CRC_COPY_BLOCK) {
		__builtin_prefetch(from + offset + KIB);
		a = fold(a, OVER_512_BITS, move(to, from, offset));
		b = fold(b, OVER_512_BITS, move(to, from, offset + 16));
		c = fold(c, OVER_512_BITS, move(to, from, offset + 32));
		d = fold(d, OVER_512_BITS, move(to, from, offset + 48));
	}
	return ~reduce(fold(fold(fold(a, OVER_128_BITS, b), OVER_128_BITS, c), OVER_128_BITS, d));
}
#endif
