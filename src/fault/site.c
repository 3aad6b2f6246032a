#include "fault/site.h"

#include "base/random.h"
#include "base/stack.h"

/* One frame would not tell apart the callers of a program's helper, or of an inline verb at -O0. */
#define SITE_FRAMES 4
#define CACHE_SIZE 1024

static uint64_t hash_frames(const char *text)
{
	uint64_t hash = 0;

	for (int frame = 0; frame < SITE_FRAMES && *text; frame++) {
		const char *end = strchrnul(text, '\n'), *slash = memrchr(text, '/', end - text);

		/* Without the directory, so that a rule also holds in another checkout. */
		for (text = slash ? slash : text; text < end; text++)
			hash = mix_bits(hash + (uint8_t)*text);
		text += !!*text;
	}
	return hash;
}

uint32_t site_here(uint64_t process)
{
	static uint64_t cache[CACHE_SIZE]; /* the low half of a stack's address, above its hash */
	const struct stack *stack = stack_here();
	uint64_t *cell = &cache[mix_bits((uintptr_t)stack) % CACHE_SIZE];
	uint64_t known = load_relaxed(cell), tag = (uint64_t)(uintptr_t)stack << 32;
	char text[STACK_TEXT_SIZE];

	if (!known || (known ^ tag) >> 32) {
		stack_describe(stack, text);
		known = tag | hash_frames(text) >> 32;
		store_relaxed(cell, known);
	}
	return (uint32_t)mix_bits(process + (uint32_t)known) ?: 1;
}
