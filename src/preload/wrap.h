/* How a libc function is wrapped. */
#pragma once

#include "base/util.h"

struct wrapped {
	const char *name;
	void *function;			     /* that the wrapper stands in front of */
	const char *version, *other_version; /* NULL if libc has only one */
};

/* The linker gathers every wrapper's entry between these. */
extern struct wrapped __start_uroce_wrapped[] __attribute__((visibility("hidden")));
extern struct wrapped __stop_uroce_wrapped[] __attribute__((visibility("hidden")));

/* Returns NULL if no library has it. */
void *wrapped_find(struct wrapped *wrapped) COLD;
/* The same, without remembering it. */
void *wrapped_look_up(const struct wrapped *wrapped) COLD;

#define WRAPPED_ENTRY(id, ...)             \
	static struct wrapped wrapped_##id \
		__attribute__((section("uroce_wrapped"), used, aligned(8))) = { __VA_ARGS__ }

/*
 * Defines wrap_NAME under the symbol NAME, so that libc's own prototypes, macros and attributes do
 * not apply to it. For a function with two versions, see versions.h.
 */
#define WRAP(type, name, parameters)                                                       \
	WRAPPED_ENTRY(name, #name, NULL, NULL, NULL);                                      \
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
