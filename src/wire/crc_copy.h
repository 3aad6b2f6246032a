/* CRC-32 folded in while the bytes are copied, so that each is loaded once. */
#pragma once

#include "base/util.h"

#define CRC_COPY_BLOCK 64
#define CRC_COPY_HEADER_SIZE 12

/*
 * Continues `crc` over the header and then over `length` bytes, which it copies. The length is a
 * multiple of CRC_COPY_BLOCK, and not zero.
 */
uint32_t crc_copy(uint32_t crc, const uint8_t header[CRC_COPY_HEADER_SIZE], uint8_t *to,
		  const uint8_t *from, size_t length);
