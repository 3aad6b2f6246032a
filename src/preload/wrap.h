/* How a libc function is wrapped. */
#pragma once

#include <dlfcn.h>

#include "base/util.h"

/*
 * Defines wrap_NAME under the symbol NAME, so that libc's own prototypes, macros and attributes do
 * not apply to it.
 */
#define WRAP(type, name, parameters)                                                       \
	type wrap_##name parameters __asm__(#name) __attribute__((visibility("default"))); \
	type wrap_##name parameters

/* The function that NAME's wrapper stands in front of. */
#define NEXT(name)                                       \
	({                                               \
		static void *cached_;                    \
		void *next_ = load_relaxed(&cached_);    \
		if (unlikely(!next_)) {                  \
			next_ = dlsym(RTLD_NEXT, #name); \
			store_relaxed(&cached_, next_);  \
		}                                        \
		(__typeof__(&wrap_##name))next_;         \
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
