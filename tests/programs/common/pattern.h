/* Seeded data in which a misplaced, stale or missing byte shows. */
#ifndef TESTS_PATTERN_H
#define TESTS_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* A well-mixed number that depends only on its arguments. */
uint64_t pattern_word(uint64_t seed, uint64_t index);
void pattern_fill(void *data, size_t length, uint64_t seed);

/* These fail the program at the first wrong byte. */
void pattern_check(const void *data, size_t length, uint64_t seed);
void bytes_check(const void *data, const void *expected, size_t length);
void filler_check(const void *data, size_t length, uint8_t filler);

#endif
