#include "wire/crc.h"

#include <endian.h>
#include <libdeflate.h>
#include <pthread.h>

#include "base/clock.h"

#define SLICES 8
#define SHORT_INPUT 64 /* libdeflate takes anything shorter a byte at a time */
#define TRIALS 4

typedef uint32_t crc_fn(uint32_t crc, const uint8_t *bytes, size_t length);

/* tables[n][byte] is the effect of that byte with n zeros after it. */
static uint32_t tables[SLICES][256];
static bool prepared, table_is_faster;

static void fill_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
		tables[0][byte] = crc;
	}
	for (int zeros = 1; zeros < SLICES; zeros++)
		for (int byte = 0; byte < 256; byte++)
			tables[zeros][byte] = tables[zeros - 1][byte] >> 8 ^
					      tables[0][tables[zeros - 1][byte] & 0xff];
}

static inline uint32_t effect_of_word(uint32_t crc, const uint8_t *bytes, int zeros)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	word = le32toh(word) ^ crc;
	return tables[zeros + 3][word & 0xff] ^ tables[zeros + 2][word >> 8 & 0xff] ^
	       tables[zeros + 1][word >> 16 & 0xff] ^ tables[zeros][word >> 24];
}

static uint32_t look_up(uint32_t crc, const uint8_t *bytes, size_t length)
{
	const uint8_t *end = bytes + length;

	for (crc = ~crc; end - bytes >= 8; bytes += 8)
		crc = effect_of_word(crc, bytes, 4) ^ effect_of_word(0, bytes + 4, 0);
	for (; end - bytes >= 4; bytes += 4)
		crc = effect_of_word(crc, bytes, 0);
	for (; bytes < end; bytes++)
		crc = crc >> 8 ^ tables[0][(crc ^ *bytes) & 0xff];
	return ~crc;
}

static uint32_t by_library(uint32_t crc, const uint8_t *bytes, size_t length)
{
	return libdeflate_crc32(crc, bytes, length);
}

static uint64_t best_time(crc_fn *method)
{
	volatile uint32_t crc = 0;
	uint64_t best = NEVER;

	for (int trial = 0; trial < TRIALS; trial++) {
		uint64_t start = clock_now();

		crc = method(crc, (const uint8_t *)tables, sizeof(tables));
		best = min_u64(best, clock_now() - start);
	}
	return best;
}

/* An emulator offers carry-less multiplication but does it bit by bit; only timing shows that. */
static void choose_method(void)
{
	fill_tables();
	table_is_faster = best_time(look_up) < best_time(by_library);
	store_release(&prepared, true);
}

static void prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (unlikely(!load_acquire(&prepared)))
		pthread_once(&once, choose_method);
}

uint32_t crc_by_table(uint32_t crc, const uint8_t *bytes, size_t length)
{
	prepare();
	return look_up(crc, bytes, length);
}

uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t length)
{
	prepare();
	return length < SHORT_INPUT || table_is_faster ? look_up(crc, bytes, length)
						       : by_library(crc, bytes, length);
}

uint32_t crc_copy(uint32_t crc, const uint8_t header[CRC_COPY_HEADER_SIZE], uint8_t *to,
		  const uint8_t *from, size_t length)
{
	prepare();
#if defined(__x86_64__)
	if (!table_is_faster && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("avx"))
		return crc_copy_carryless(crc, header, to, from, length);
#endif
	memcpy(to, from, length);
	return crc_update(look_up(crc, header, CRC_COPY_HEADER_SIZE), to, length);
}
