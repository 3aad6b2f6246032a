/* CRC-32, by whichever method is fastest here. Each function continues `crc`, as zlib's does. */
#pragma once

#include "base/util.h"

#define CRC_POLYNOMIAL 0xedb88320U /* bit-reflected */

/*
 * A way to cover a BTH and the `length` bytes of payload and further headers that go with it. The
 * BTH's variant byte counts as all ones.
 */
struct crc_method {
	const char *name;
	bool (*supported)(void);
	/* The bytes follow the BTH, and their length is a multiple of 4. */
	uint32_t (*cover)(uint32_t crc, const uint8_t *bth, size_t length);
	/* Copies the bytes to just after the BTH. Their length is a multiple of 256. */
	uint32_t (*copy)(uint32_t crc, uint8_t *bth, const uint8_t *from, size_t length);
};

#define BTH_VARIANT_BYTE 4 /* FECN, BECN and reserved bits, which switches may change */

/* The fastest first, and NULL after the last. They work once crc_fastest() has been called. */
extern const struct crc_method *const crc_methods[];

const struct crc_method *crc_fastest(void);
/* Covers any bytes, as they are. */
uint32_t crc_by_table(uint32_t crc, const uint8_t *bytes, size_t length);
