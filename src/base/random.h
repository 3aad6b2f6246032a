#pragma once

#include <sys/random.h>

#include "base/fd.h"

/* Unpredictable bits, for keys and identifiers. */
static inline uint64_t random_u64(void)
{
	uint64_t bits = 0;

	while (raw_syscall(SYS_getrandom, &bits, sizeof(bits), 0) == -EINTR)
		;
	return bits;
}

/* Spreads every input bit over the result: repeatable randomness from a seed and a count. */
static inline uint64_t mix_bits(uint64_t value)
{
	value += 0x9e3779b97f4a7c15;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}
