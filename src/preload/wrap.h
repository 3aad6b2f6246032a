/* How a libc function is wrapped. */
#pragma once

#include "base/util.h"

struct wrapped {
	const char *name;
	void *function; /* that the wrapper stands in front of */
};

/* Returns NULL if no library has it. */
void *wrapped_find(struct wrapped *wrapped) COLD;

/*
 * Defines wrap_NAME under the symbol NAME, so that libc's own prototypes, macros and attributes do
 * not apply to it.
 */
#define WRAP(type, name, parameters)                                                       \
	static struct wrapped wrapped_##name                                               \
		__attribute__((section("uroce_wrapped"), used)) = { #name, NULL };         \
	type wrap_##name parameters __asm__(#name) __attribute__((visibility("default"))); \
	type wrap_##name parameters

/* For what is not ours, a wrapper should end in a call of this, which the compiler makes a jump. */
#define NEXT(name)                                                                                 \
	({                                                                                         \
		void *next_ = load_relaxed(&wrapped_##name.function);                              \
		(__typeof__(&wrap_##name))(likely(next_) ? next_ : wrapped_find(&wrapped_##name)); \
	})

/* From our error convention to libc's. */
static inline long to_libc(long result)
{
	if (likely(result >= 0))
		return result;
	errno = (int)-result;
	return -1;
}

/* Call before anything of ours can touch the program's memory. */
void preload_install_guard(void);
