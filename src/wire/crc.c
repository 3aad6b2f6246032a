#include "wire/crc.h"

#include <endian.h>
#include <libdeflate.h>
#include <pthread.h>

#include "base/clock.h"
#include "wire/crc_x86.h"
#include "wire/packet.h"

#define SLICES 8
#define SHORT_INPUT 64 /* libdeflate takes anything shorter a byte at a time */
#define TRIALS 4
#define CARRIED_WORDS 5 /* the 64-bit words that the 300 bits after a word reach */

/* tables[n][byte] is the effect of that byte with n zeros after it. */
static uint32_t tables[SLICES][256];
static const struct crc_method *fastest; /* set once the tables are filled */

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

static inline uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return le64toh(word);
}

/*
 * The CRC's polynomial divides x^300 + x^155 + x^117 + x^89 + 1. So clearing a bit and flipping
 * those 145, 183, 211 and 300 bits later leaves the CRC as it is. That clears all but the last few
 * words with shifts alone, which cost an emulator far less than the table's loads.
 */
static uint32_t shift_and_look_up(uint32_t crc, const uint8_t *bytes, size_t length)
{
	uint64_t flips[CARRIED_WORDS] = { ~crc }, last[CARRIED_WORDS];
	const uint8_t *end = bytes + length;

	if (length < sizeof(last))
		return look_up(crc, bytes, length);
#pragma GCC unroll 5
	for (size_t words = (length - sizeof(last)) / 8; words; words--, bytes += 8) {
		uint64_t word = word_at(bytes) ^ flips[0];

		flips[0] = flips[1];
		flips[1] = flips[2] ^ word << 17 ^ word << 55;
		flips[2] = flips[3] ^ word >> 47 ^ word >> 9 ^ word << 19;
		flips[3] = flips[4] ^ word >> 45 ^ word << 44;
		flips[4] = word >> 20;
	}
	for (int i = 0; i < CARRIED_WORDS; i++, bytes += 8)
		last[i] = htole64(word_at(bytes) ^ flips[i]);
	return look_up(look_up(~0U, (const uint8_t *)last, sizeof(last)), bytes, end - bytes);
}

static uint32_t cover_bth(uint32_t crc, const uint8_t *bth)
{
	uint32_t words[BTH_SIZE / 4];

	memcpy(words, bth, BTH_SIZE);
	words[BTH_VARIANT_BYTE / 4] |= htobe32(0xff000000);
	return look_up(crc, (const uint8_t *)words, BTH_SIZE);
}

static uint32_t plain_cover(uint32_t crc, const uint8_t *bth, size_t length)
{
	return shift_and_look_up(cover_bth(crc, bth), bth + BTH_SIZE, length);
}

static uint32_t plain_copy(uint32_t crc, uint8_t *bth, const uint8_t *from, size_t length)
{
	memcpy(bth + BTH_SIZE, from, length);
	return plain_cover(crc, bth, length);
}

static uint32_t library_cover(uint32_t crc, const uint8_t *bth, size_t length)
{
	if (length < SHORT_INPUT)
		return plain_cover(crc, bth, length);
	return libdeflate_crc32(cover_bth(crc, bth), bth + BTH_SIZE, length);
}

static uint32_t library_copy(uint32_t crc, uint8_t *bth, const uint8_t *from, size_t length)
{
	memcpy(bth + BTH_SIZE, from, length);
	return library_cover(crc, bth, length);
}

static bool always(void)
{
	return true;
}

static const struct crc_method library = { "libdeflate", always, library_cover, library_copy };
static const struct crc_method plain = { "plain C", always, plain_cover, plain_copy };

const struct crc_method *const crc_methods[] = {
#if defined(__x86_64__)
	&crc_x86_512, &crc_x86_256, &crc_x86_128,
#endif
	&library,     &plain,	    NULL
};

static uint64_t best_time(const struct crc_method *method)
{
	volatile uint32_t crc = 0;
	uint64_t best = NEVER;

	for (int trial = 0; trial < TRIALS; trial++) {
		uint64_t start = clock_now();

		crc = method->cover(crc, (const uint8_t *)tables, sizeof(tables) - BTH_SIZE);
		best = min_u64(best, clock_now() - start);
	}
	return best;
}

/* An emulator offers carry-less multiplication but does it bit by bit; only timing shows that. */
static void choose_method(void)
{
	const struct crc_method *const *method = crc_methods;

	fill_tables();
	while (!(*method)->supported())
		method++;
	store_release(&fastest, best_time(&plain) < best_time(*method) ? &plain : *method);
}

static COLD const struct crc_method *choose_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_method);
	return load_acquire(&fastest);
}

const struct crc_method *crc_fastest(void)
{
	const struct crc_method *method = load_acquire(&fastest);

	return likely(method) ? method : choose_once();
}

uint32_t crc_by_table(uint32_t crc, const uint8_t *bytes, size_t length)
{
	crc_fastest(); /* fills the tables */
	return look_up(crc, bytes, length);
}
