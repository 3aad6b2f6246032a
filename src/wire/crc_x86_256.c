/* Folding two blocks at a time, with VPCLMULQDQ and AVX2. */
#include "wire/crc_x86.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("pclmul,vpclmulqdq,avx2")))
typedef __m256i vector;

#include "wire/crc_x86_fold.h"

FOLDING vector fold_vector(vector sum, vector distance, vector next)
{
	return _mm256_clmulepi64_epi128(sum, distance, 0x00) ^ next ^
	       _mm256_clmulepi64_epi128(sum, distance, 0x11);
}

FOLDING vector broadcast(__m128i block)
{
	return _mm256_broadcastsi128_si256(block);
}

FOLDING vector widen(__m128i block)
{
	return _mm256_set_m128i(_mm_setzero_si128(), block);
}

FOLDING __m128i narrow(vector sum)
{
	return fold_block(_mm256_castsi256_si128(sum), over(BLOCK),
			  _mm256_extracti128_si256(sum, 1));
}

static bool supported(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("vpclmulqdq") &&
	       __builtin_cpu_supports("avx2");
}

const struct crc_method crc_x86_256 = { "VPCLMULQDQ, AVX2", supported, fold_and_cover,
					fold_and_copy };
#endif
