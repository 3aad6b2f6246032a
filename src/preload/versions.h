/*
 * Functions of which glibc keeps an old version that behaves differently. Each version gets a
 * wrapper, so that a program still calls the one that it was linked to. versions.map declares the
 * versions' names, and tools/check-versions finds functions that are missing here.
 *
 * Each macro takes (type, name, parameters, body). In the body, `next` is libc's function.
 */
#pragma once

#include "preload/wrap.h"

#if __has_attribute(symver) /* link-time optimisation loses the assembler's form */
#define BIND_VERSION(function, symbol) __typeof__(function) function __attribute__((symver(symbol)))
#else
#define BIND_VERSION(function, symbol) __asm__(".symver " #function ", " symbol)
#endif

#define WRAP_VERSION(id, mark, version, other, type, name, parameters, body) \
	WRAPPED_ENTRY(id, #name, NULL, version, other);                      \
	type wrap_##id parameters __attribute__((visibility("default")));    \
	BIND_VERSION(wrap_##id, #name mark version);                         \
	type wrap_##id parameters                                            \
	{                                                                    \
		__typeof__(&wrap_##id) next = NEXT(id);                      \
		body;                                                        \
	}

#define WRAP_BOTH_VERSIONS(old, new, type, name, ...)                    \
	WRAP_VERSION(name##_old, "@", old, new, type, name, __VA_ARGS__) \
	WRAP_VERSION(name, "@@", new, old, type, name, __VA_ARGS__)

#define WRAP_ONLY_VERSION(type, name, parameters, body)     \
	WRAP(type, name, parameters)                        \
	{                                                   \
		__typeof__(&wrap_##name) next = NEXT(name); \
		body;                                       \
	}

#if defined(__x86_64__)
#define WRAP_GLOB(...) WRAP_BOTH_VERSIONS("GLIBC_2.2.5", "GLIBC_2.27", __VA_ARGS__)
#define WRAP_NFTW(...) WRAP_BOTH_VERSIONS("GLIBC_2.2.5", "GLIBC_2.3.3", __VA_ARGS__)
#define WRAP_QUICK_EXIT(...) WRAP_BOTH_VERSIONS("GLIBC_2.10", "GLIBC_2.24", __VA_ARGS__)
#define WRAP_REALPATH(...) WRAP_BOTH_VERSIONS("GLIBC_2.2.5", "GLIBC_2.3", __VA_ARGS__)
#elif defined(__aarch64__)
#define WRAP_GLOB(...) WRAP_BOTH_VERSIONS("GLIBC_2.17", "GLIBC_2.27", __VA_ARGS__)
#define WRAP_NFTW WRAP_ONLY_VERSION
#define WRAP_QUICK_EXIT(...) WRAP_BOTH_VERSIONS("GLIBC_2.17", "GLIBC_2.24", __VA_ARGS__)
#define WRAP_REALPATH WRAP_ONLY_VERSION
#else
#define WRAP_GLOB WRAP_ONLY_VERSION
#define WRAP_NFTW WRAP_ONLY_VERSION
#define WRAP_QUICK_EXIT WRAP_ONLY_VERSION
#define WRAP_REALPATH WRAP_ONLY_VERSION
#endif
