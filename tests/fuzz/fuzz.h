/* What the targets share: reading an input piece by piece, and writing the first inputs. */
#pragma once

#include <assert.h>

#include "base/util.h"

/* Past its end, an input reads as zeros. */
struct input {
	const uint8_t *bytes;
	size_t left;
};

void take_bytes(struct input *input, void *to, size_t size);
/* Little-endian, of up to eight bytes. */
uint64_t take(struct input *input, size_t size);

/*
 * Handles and identifiers differ from run to run, so an input writes RECALL(n) for the nth that it
 * has been given, and recall() puts the real ones in. Each input starts with none.
 */
#define RECALL(n) (0x52454300U + (n))
void remember(uint32_t value);
void recall(void *message, size_t size);

/* These build one seed, which seed_end() writes to the directory in UROCE_FUZZ_SEEDS. */
void seed_bytes(const void *bytes, size_t size);
void seed_number(uint64_t value, size_t size);
void seed_end(void);

/* Each target defines both. The first runs once, and makes the seeds. */
void fuzz_start(void);
void fuzz_one(struct input *input);
