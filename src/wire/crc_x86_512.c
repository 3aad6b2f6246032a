/* Folding four blocks at a time, with VPCLMULQDQ and AVX-512. */
#include "wire/crc_x86.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("pclmul,vpclmulqdq,avx512f,avx512vl")))
typedef __m512i vector;

#include "wire/crc_x86_fold.h"

#define XOR_OF_THREE 0x96 /* as a truth table */

FOLDING vector fold_vector(vector sum, vector distance, vector next)
{
	return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(sum, distance, 0x00),
					 _mm512_clmulepi64_epi128(sum, distance, 0x11), next,
					 XOR_OF_THREE);
}

FOLDING vector broadcast(__m128i block)
{
	return _mm512_broadcast_i32x4(block);
}

FOLDING vector widen(__m128i block)
{
	return _mm512_inserti32x4(_mm512_setzero_si512(), block, 0);
}

FOLDING __m128i narrow(vector sum)
{
	vector distances = widen(over(3 * BLOCK));
	__m256i half;

	distances = _mm512_inserti32x4(distances, over(2 * BLOCK), 1);
	distances = _mm512_inserti32x4(distances, over(BLOCK), 2);
	sum = fold_vector(sum, distances, widen(_mm512_extracti32x4_epi32(sum, 3)));
	half = _mm512_castsi512_si256(sum) ^ _mm512_extracti64x4_epi64(sum, 1);
	return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
}

static bool supported(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("vpclmulqdq") &&
	       __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl");
}

const struct crc_method crc_x86_512 = { "VPCLMULQDQ, AVX-512", supported, fold_and_cover,
					fold_and_copy };
#endif
