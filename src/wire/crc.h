/* CRC-32, by whichever method is fastest here. Each function continues `crc`, as zlib's does. */
#pragma once

#include "base/util.h"

#define CRC_POLYNOMIAL 0xedb88320U /* bit-reflected */
#define CRC_COPY_BLOCK 64
#define CRC_COPY_HEADER_SIZE 12

uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t length);
/*
 * Covers the header and then `length` bytes, which it copies. The length is a multiple of
 * CRC_COPY_BLOCK, and not zero.
 */
uint32_t crc_copy(uint32_t crc, const uint8_t header[CRC_COPY_HEADER_SIZE], uint8_t *to,
		  const uint8_t *from, size_t length);

/* The methods that those two choose from. */
uint32_t crc_by_table(uint32_t crc, const uint8_t *bytes, size_t length);
/* For x86-64 with PCLMULQDQ and AVX. */
uint32_t crc_copy_carryless(uint32_t crc, const uint8_t header[CRC_COPY_HEADER_SIZE], uint8_t *to,
			    const uint8_t *from, size_t length);
