#include "fuzz.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static uint8_t seed[64 * KIB];
static size_t seed_size;
static uint32_t remembered[256], remembered_count;

void take_bytes(struct input *input, void *to, size_t size)
{
	size_t present = min_u64(size, input->left);

	memset(to, 0, size);
	memcpy(to, input->bytes, present);
	input->bytes += present;
	input->left -= present;
}

uint64_t take(struct input *input, size_t size)
{
	uint64_t value = 0;

	take_bytes(input, &value, size);
	return le64toh(value);
}

void remember(uint32_t value)
{
	if (remembered_count < ARRAY_SIZE(remembered))
		remembered[remembered_count++] = value;
}

void recall(void *message, size_t size)
{
	for (uint32_t *word = message; size >= sizeof(*word); word++, size -= sizeof(*word))
		if (*word - RECALL(0) < remembered_count)
			*word = remembered[*word - RECALL(0)];
}

void seed_bytes(const void *bytes, size_t size)
{
	assert(size <= sizeof(seed) - seed_size);
	memcpy(seed + seed_size, bytes, size);
	seed_size += size;
}

void seed_number(uint64_t value, size_t size)
{
	value = htole64(value);
	seed_bytes(&value, size);
}

void seed_end(void)
{
	const char *directory = getenv("UROCE_FUZZ_SEEDS");
	static unsigned int count;
	char path[PATH_MAX];
	FILE *file;

	if (directory) {
		snprintf(path, sizeof(path), "%s/seed-%u", directory, count++);
		file = fopen(path, "w");
		assert(file);
		fwrite(seed, 1, seed_size, file);
		fclose(file);
	}
	seed_size = 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	setenv("UROCE_LOG", "off", 0);
	fuzz_start();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	remembered_count = 0;
	fuzz_one(&(struct input){ bytes, size });
	return 0;
}
