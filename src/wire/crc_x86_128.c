/* Folding one block at a time, with PCLMULQDQ. */
#include "wire/crc_x86.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("pclmul,avx")))
typedef __m128i vector;

#include "wire/crc_x86_fold.h"

FOLDING vector fold_vector(vector sum, vector distance, vector next)
{
	return fold_block(sum, distance, next);
}

FOLDING vector broadcast(__m128i block)
{
	return block;
}

FOLDING vector widen(__m128i block)
{
	return block;
}

FOLDING __m128i narrow(vector sum)
{
	return sum;
}

static bool supported(void)
{
	__builtin_cpu_init();
	return __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("avx");
}

const struct crc_method crc_x86_128 = { "PCLMULQDQ", supported, fold_and_cover, fold_and_copy };
#endif
