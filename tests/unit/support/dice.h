/* Repeatable randomness. The state starts as the seed. */
#pragma once

#include "base/random.h"

static inline uint32_t roll(uint64_t *dice, uint32_t sides)
{
	*dice = mix_bits(*dice);
	return (*dice >> 32) % sides;
}

static inline void roll_bytes(uint64_t *dice, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = roll(dice, 256);
}
