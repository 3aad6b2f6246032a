/* Big-endian fields at any alignment. */
#pragma once

#include <endian.h>

#include "base/util.h"

#define DEFINE_FIELD(bits)                                                 \
	static inline uint##bits##_t get_be##bits(const uint8_t *at)       \
	{                                                                  \
		uint##bits##_t value;                                      \
		memcpy(&value, at, sizeof(value));                         \
		return be##bits##toh(value);                               \
	}                                                                  \
	static inline void put_be##bits(uint8_t *at, uint##bits##_t value) \
	{                                                                  \
		value = htobe##bits(value);                                \
		memcpy(at, &value, sizeof(value));                         \
	}

DEFINE_FIELD(16)
DEFINE_FIELD(32)
DEFINE_FIELD(64)
#undef DEFINE_FIELD
